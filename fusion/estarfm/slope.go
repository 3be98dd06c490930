package estarfm

import "math"

const (
	// A slope is fitted only if the similar pixels' coarse values change between the pairs by this share of High.
	gateShare = 0.02
	steepest  = 5
)

// record has one cell's coarse value in each pair, and then its fine value in each.
type record [4]float32

// moments sums records, their squares, and their products of coarse and fine.
type moments struct{ values, squares, products [4]float64 }

// slope is the conversion coefficient: how far fine values move for each step of the coarse ones. Spread is about
// the sum of the similar pixels' coarse changes, and spares most pixels the exact sums.
func (b *block) slope(band int, spread float64) float64 {
	s := &b.similar
	n, gate := float64(s.count), gateShare*b.High
	if math.Abs(spread) < 0.99*gate*n {
		return 1
	}
	if !s.listed {
		b.list(s.cells, s.marks, s.pixels)
		s.listed = true
	}
	m := b.sum(s.pixels[:s.count], b.recordsOf(band)[s.origin:])
	// The authors' own order of operations, whose rounding decides a tie.
	if math.Abs(m.values[0]/n-m.values[1]/n) < gate {
		return 1
	}
	sumX, sumY, squaresY := m.values[0]+m.values[1], m.values[2]+m.values[3], 2*n*(m.squares[2]+m.squares[3])
	xx, xy, yy := 2*n*(m.squares[0]+m.squares[1])-sumX*sumX, 2*n*(m.products[0]+m.products[1])-sumX*sumY, squaresY-sumY*sumY
	const rounding = 1e-13
	if slope := xy / xx; slope > 0 && slope <= steepest && yy > rounding*squaresY && significant(xy*xy/(xx*yy), s.count) {
		return slope
	}
	return 1
}

// recordsOf builds a band's records on first use, since many blocks never need them.
func (b *block) recordsOf(band int) []record {
	if len(b.records[band]) == 0 {
		coarse1, coarse2 := b.plane(Coarse(b.basis[0]), band), b.plane(Coarse(b.basis[1]), band)
		fine1, fine2 := b.plane(Fine(b.basis[0]), band), b.plane(Fine(b.basis[1]), band)
		records := resized(b.records[band], b.cells())
		for cell := range records {
			records[cell] = record{coarse1[cell], coarse2[cell], fine1[cell], fine2[cell]}
		}
		b.records[band] = records
	}
	return b.records[band]
}

// significant is the F test at 5% of a line through two points for each of n pixels.
func significant(r2 float64, n int) bool {
	// The critical F falls from 4.965 at 6 pixels towards 3.841, so only between those is the tail needed.
	switch explained, left := float64(2*n-2)*r2, 1-r2; {
	case explained > 5*left:
		return true
	case explained < 3.8*left:
		return false
	}
	term, series := 1.0, 1.0
	for j := 1; j <= n-2; j++ {
		term *= (1 - r2) * float64(2*j-1) / float64(2*j)
		series += term
	}
	return 1-math.Sqrt(r2)*series <= 0.05
}
