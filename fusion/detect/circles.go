package detect

import (
	"cmp"
	"context"
	"math"
	"slices"

	"elasticd.io/elasticd/fusion/raster"
)

// Circle is at a pixel's column and row. Its score is 1 if its whole rim is an edge that faces the centre.
type Circle struct {
	X, Y, Radius int
	Score        float32
}

// Circles finds round features, such as centre-pivot fields, in one band. It chains three operators and a reduction,
// and none of them knows about tiles.
func Circles(ctx context.Context, band raster.Image, smallest, largest int, leastScore float32, opts raster.Options) (found []Circle, err error) {
	centres := peaks(smallest, leastScore).On(roundness(smallest, largest, leastScore).On(directions.On(band)))
	err = raster.Reduce(ctx, centres, opts, func(tile *raster.Tile) (circles []Circle) {
		for y := tile.Rect.Min.Y; y < tile.Rect.Max.Y; y++ {
			for x := tile.Rect.Min.X; x < tile.Rect.Max.X; x++ {
				if score := tile.At(0, x, y); score > 0 {
					circles = append(circles, Circle{x, y, int(tile.At(1, x, y)), score})
				}
			}
		}
		return circles
	}, func(circles []Circle) { found = append(found, circles...) })
	slices.SortFunc(found, func(a, b Circle) int { return cmp.Or(a.Y-b.Y, a.X-b.X) })
	return found, err
}

// directions gives the gradient as a unit vector, or as zero where there is none.
var directions = raster.PerWindow(1, 2, func(w raster.Window, out []float32) {
	dx, dy := gradient(w.At(0, -1, -1), w.At(0, 0, -1), w.At(0, 1, -1), w.At(0, -1, 0), w.At(0, 1, 0), w.At(0, -1, 1), w.At(0, 0, 1), w.At(0, 1, 1))
	if length := float32(math.Hypot(float64(dx), float64(dy))); length > 0 {
		out[0], out[1] = dx/length, dy/length
	}
})

// roundness gives the best score of a circle about each pixel, and its radius.
func roundness(smallest, largest int, leastScore float32) raster.Operator {
	const spokes = 32
	type spoke struct {
		dx, dy   int
		cos, sin float32
	}
	rims := make([][spokes]spoke, largest+1)
	for radius := range rims {
		for i := range spokes {
			// Going round in large steps shows soonest that there is no circle.
			sin, cos := math.Sincos(2 * math.Pi * float64(13*i) / spokes)
			rims[radius][i] = spoke{int(math.Round(float64(radius) * cos)), int(math.Round(float64(radius) * sin)), float32(cos), float32(sin)}
		}
	}
	return raster.PerWindow(largest, 2, func(w raster.Window, out []float32) {
		for radius := smallest; radius <= largest; radius++ {
			score := float32(1)
			for _, s := range &rims[radius] {
				facing := w.At(0, s.dx, s.dy)*s.cos + w.At(1, s.dx, s.dy)*s.sin
				facing *= facing
				if score -= (1 - facing*facing) / spokes; !(score >= leastScore) {
					break
				}
			}
			if score >= leastScore && score > out[0] {
				out[0], out[1] = score, float32(radius)
			}
		}
	})
}

// peaks keeps a score that is the best within reach. Of equal ones, the first wins.
func peaks(reach int, leastScore float32) raster.Operator {
	return raster.PerWindow(reach, 2, func(w raster.Window, out []float32) {
		score := w.At(0, 0, 0)
		if score < leastScore {
			return
		}
		for dy := -reach; dy <= reach; dy++ {
			for dx := -reach; dx <= reach; dx++ {
				if other := w.At(0, dx, dy); other > score || other == score && cmp.Or(dy, dx) < 0 {
					return
				}
			}
		}
		out[0], out[1] = score, w.At(1, 0, 0)
	})
}
