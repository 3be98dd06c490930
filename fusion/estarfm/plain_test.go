package estarfm

import (
	"math"

	"elasticd.io/elasticd/fusion/raster"
)

// plain is the model step by step in float64, for one date. It is what the kernels are held to.
type plain struct {
	Model
	in   *raster.Tile
	date int
}

type neighbour struct {
	x, y   int
	weight float64
}

func (p plain) value(input, band, x, y int) float64 {
	return float64(p.in.At(input*p.Bands+band, x, y))
}

func (p plain) valid(basis Basis, x, y int) bool {
	for _, input := range []int{Fine(basis[0]), Coarse(basis[0]), Fine(basis[1]), Coarse(basis[1]), FirstDate + p.date} {
		for band := range p.Bands {
			if x < 0 || y < 0 || x >= p.in.Rect.Dx() || y >= p.in.Rect.Dy() || math.IsNaN(p.value(input, band, x, y)) {
				return false
			}
		}
	}
	return true
}

func centred(values []float64) (deviations []float64) {
	mean := 0.0
	for _, value := range values {
		mean += value
	}
	for _, value := range values {
		deviations = append(deviations, value-mean/float64(len(values)))
	}
	return deviations
}

func products(xs, ys []float64) (xx, xy, yy float64) {
	xs, ys = centred(xs), centred(ys)
	for i := range xs {
		xx, xy, yy = xx+xs[i]*xs[i], xy+xs[i]*ys[i], yy+ys[i]*ys[i]
	}
	return xx, xy, yy
}

func (p plain) agreement(basis Basis, x, y int) float64 {
	var fine, coarse []float64
	for i := range 2 * p.Bands {
		fine, coarse = append(fine, p.value(Fine(basis[i/p.Bands]), i%p.Bands, x, y)), append(coarse, p.value(Coarse(basis[i/p.Bands]), i%p.Bands, x, y))
	}
	xx, xy, yy := products(fine, coarse)
	r := xy / math.Sqrt(xx*yy)
	if p.Bands == 1 {
		r = 1 - (math.Abs((fine[0]-coarse[0])/(fine[0]+coarse[0]))+math.Abs((fine[1]-coarse[1])/(fine[1]+coarse[1])))/2
	}
	if math.IsNaN(r) {
		return 0.5
	}
	return r
}

func (p plain) neighbours(at int, x, y int) (window, similar []neighbour) {
	basis := Bases[at]
	for qy := y - p.Reach; qy <= y+p.Reach; qy++ {
		for qx := x - p.Reach; qx <= x+p.Reach; qx++ {
			if !p.valid(basis, qx, qy) {
				continue
			}
			window = append(window, neighbour{qx, qy, 1})
			near := true
			for i, threshold := range p.Dates[p.date][at] {
				gap := math.Abs(p.value(Fine(basis[i/p.Bands]), i%p.Bands, qx, qy) - p.value(Fine(basis[i/p.Bands]), i%p.Bands, x, y))
				near = near && (gap < threshold || gap == 0)
			}
			if near {
				distance := 1 + math.Hypot(float64(qx-x), float64(qy-y))/float64(p.Reach)
				similar = append(similar, neighbour{qx, qy, 1 / ((1-p.agreement(basis, qx, qy))*distance + 1e-7)})
			}
		}
	}
	return window, similar
}

func (p plain) mean(over []neighbour, input, band int) float64 {
	var sum, weights float64
	for _, q := range over {
		sum, weights = sum+q.weight*p.value(input, band, q.x, q.y), weights+q.weight
	}
	return sum / weights
}

func (p plain) slope(basis Basis, similar []neighbour, band int) float64 {
	var xs, ys []float64
	var sums [2]float64
	for _, q := range similar {
		for k, pair := range basis {
			xs, ys = append(xs, p.value(Coarse(pair), band, q.x, q.y)), append(ys, p.value(Fine(pair), band, q.x, q.y))
			sums[k] += xs[len(xs)-1]
		}
	}
	n := float64(len(similar))
	xx, xy, yy := products(xs, ys)
	if math.Abs(sums[0]/n-sums[1]/n) >= 0.02*p.High && xy/xx > 0 && xy/xx <= 5 && significant(xy*xy/(xx*yy), len(similar)) {
		return xy / xx
	}
	return 1
}

func (p plain) predict(band, x, y int) float64 {
	for at, basis := range Bases {
		if !p.valid(basis, x, y) {
			continue
		}
		window, similar := p.neighbours(at, x, y)
		var estimate, fallback, weights float64
		for _, pair := range basis {
			own, change := p.value(Fine(pair), band, x, y), p.mean(window, FirstDate+p.date, band)-p.mean(window, Coarse(pair), band)
			weight := 1 / (math.Abs(change) + 1e-10)
			if len(similar) > 5 {
				change = p.slope(basis, similar, band) * (p.mean(similar, FirstDate+p.date, band) - p.mean(similar, Coarse(pair), band))
			}
			estimate, fallback, weights = estimate+weight*(own+change), fallback+weight*p.mean(similar, Fine(pair), band), weights+weight
		}
		if len(similar) > 5 && (estimate/weights <= p.Low || estimate/weights >= p.High) {
			return fallback / weights
		}
		return estimate / weights
	}
	return math.NaN()
}
