package estarfm

import "math"

// mostDiscord keeps every weight above zero, so that a sum of weights can be divided by.
const mostDiscord = 1e20

// measureDiscord finds 1 - R for each cell, where R is how well its fine and coarse values agree. That needs
// float64, since the weight is greatest where R is nearest to 1.
func (b *block) measureDiscord() {
	var fine, coarse [][]float32
	for _, pair := range b.basis {
		for band := range b.Bands {
			fine, coarse = append(fine, b.plane(Fine(pair), band)), append(coarse, b.plane(Coarse(pair), band))
		}
	}
	b.discord = resized(b.discord, b.cells())
	for cell, valid := range b.valid {
		var discord float64
		switch {
		case valid == 0:
		case b.Bands == 1:
			discord = (relativeGap(fine[0][cell], coarse[0][cell]) + relativeGap(fine[1][cell], coarse[1][cell])) / 2
		default:
			discord = 1 - correlation(fine, coarse, cell)
		}
		switch {
		case math.IsNaN(discord):
			discord = 0.5
		case discord < 0:
			discord = 0
		case discord > mostDiscord:
			discord = mostDiscord
		}
		b.discord[cell] = float32(discord)
	}
}

func relativeGap(fine, coarse float32) float64 {
	return math.Abs((float64(fine) - float64(coarse)) / (float64(fine) + float64(coarse)))
}

// correlation is Pearson's, over the planes. Values are taken less the first, so that a constant list gives exactly 0/0.
func correlation(xs, ys [][]float32, cell int) float64 {
	firstX, firstY := float64(xs[0][cell]), float64(ys[0][cell])
	var sumX, sumY, xx, xy, yy float64
	for i := 1; i < len(xs); i++ {
		x, y := float64(xs[i][cell])-firstX, float64(ys[i][cell])-firstY
		sumX, sumY, xx, xy, yy = sumX+x, sumY+y, xx+x*x, xy+x*y, yy+y*y
	}
	n := float64(len(xs))
	return (n*xy - sumX*sumY) / math.Sqrt((n*xx-sumX*sumX)*(n*yy-sumY*sumY))
}
