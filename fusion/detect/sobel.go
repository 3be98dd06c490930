// Package detect finds edges and circles. It is the worked example of writing operators for package raster.
package detect

import (
	"math"

	"elasticd.io/elasticd/fusion/raster"
)

// Sobel gives the strength of the edge at each pixel of each band. It is nodata beside nodata, and so along the
// image's border.
func Sobel(img raster.Image) raster.Image {
	return raster.Operator{Reach: 1, Bands: img.Bands(), Apply: func(in, out *raster.Tile) {
		for band := range out.Bands {
			for y := out.Rect.Min.Y; y < out.Rect.Max.Y; y++ {
				sobelRow(out.Row(band, y), in.Row(band, y-1), in.Row(band, y), in.Row(band, y+1))
			}
		}
	}}.On(img)
}

// sobelRow is given input rows that start one pixel further left than the output's.
func sobelRow(out, above, level, below []float32) {
	for x := range out {
		dx, dy := gradient(above[x], above[x+1], above[x+2], level[x], level[x+2], below[x], below[x+1], below[x+2])
		// The centre has no weight, but its nodata must carry over.
		out[x] = float32(math.Sqrt(float64(dx*dx+dy*dy))) + 0*level[x+1]
	}
}

// gradient takes the eight neighbours, in reading order.
func gradient(nw, n, ne, w, e, sw, s, se float32) (dx, dy float32) {
	return ne - nw + 2*(e-w) + se - sw, sw - nw + 2*(s-n) + se - ne
}
