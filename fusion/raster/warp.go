package raster

import (
	"image"
	"math"
	"sync"
)

// warp resamples an image onto another grid. GDAL's warper is several times slower at enlarging, and fills in a
// gap that only some bands have.
type warp struct {
	source     Image
	locator    *locator
	resampling Resampling
}

func newWarp(source Image, l *locator, resampling Resampling) Image {
	middle := image.Pt(l.target.Width/2, l.target.Height/2)
	near := l.locate(middle, middle.Add(image.Pt(1, 0)))
	// Four pixels of a much finer image would stand for too little.
	if ratio := math.Hypot(near[1].x-near[0].x, near[1].y-near[0].y); ratio > 1.99 && ratio < float64(source.Grid().Width) {
		source = shrunk(source, int(ratio+0.01), resampling)
		l.source = source.Grid()
	}
	return Generate(l.target, source.Bands(), warp{source, l, resampling}.read)
}

var spareSpots = sync.Pool{New: func() any { return new([]spot) }}

func (w warp) read(tile *Tile) error {
	spots := spareSpots.Get().(*[]spot)
	defer spareSpots.Put(spots)
	*spots = w.locator.spots(tile.Rect, *spots)
	source, err := Load(w.source, w.areaUnder(*spots))
	if err != nil {
		return err
	}
	defer source.Release()
	for band := range tile.Bands {
		for y := range tile.Rect.Dy() {
			w.sample(tile.Row(band, tile.Rect.Min.Y+y), source.Select(band, 1), (*spots)[y*tile.Rect.Dx():])
		}
	}
	return nil
}

// areaUnder holds the neighbours of each spot that is inside the source. The others are made NaN.
func (w warp) areaUnder(spots []spot) image.Rectangle {
	width, height := float64(w.source.Grid().Width), float64(w.source.Grid().Height)
	left, top, right, bottom := math.MaxInt, math.MaxInt, 0, 0
	for i, s := range spots {
		if s.x >= 0 && s.y >= 0 && s.x < width && s.y < height {
			left, top, right, bottom = min(left, int(s.x)), min(top, int(s.y)), max(right, int(s.x)), max(bottom, int(s.y))
		} else {
			spots[i].x = math.NaN()
		}
	}
	return image.Rect(min(left, right)-1, min(top, bottom)-1, right+2, bottom+2)
}

func (w warp) sample(out []float32, source *Tile, spots []spot) {
	values, stride, corner := source.values, source.rowStride, source.index(0, 0, 0)
	for i, s := range spots[:len(out)] {
		if math.IsNaN(s.x) {
			out[i] = NoData
			continue
		}
		out[i] = values[corner+int(s.y)*stride+int(s.x)]
		if w.resampling == Nearest || !Valid(out[i]) {
			continue
		}
		// The pixels whose centres are next to the right and below.
		right, below := int(s.x+0.5), int(s.y+0.5)
		across, down := float32(s.x+0.5-float64(right)), float32(s.y+0.5-float64(below))
		at := corner + below*stride + right
		nw, ne, sw, se := values[at-stride-1], values[at-stride], values[at-1], values[at]
		upper, lower := nw+across*(ne-nw), sw+across*(se-sw)
		if out[i] = upper + down*(lower-upper); !Valid(out[i]) {
			out[i] = blendValid([4]float32{nw, ne, sw, se}, [4]float32{(1 - across) * (1 - down), across * (1 - down), (1 - across) * down, across * down})
		}
	}
}

func blendValid(values, weights [4]float32) float32 {
	var sum, total float64
	for i, value := range values {
		if Valid(value) {
			sum, total = sum+float64(weights[i])*float64(value), total+float64(weights[i])
		}
	}
	return float32(sum / total)
}

// shrunk has a pixel for each whole square of the source: its mean, or with Nearest its middle.
func shrunk(source Image, side int, resampling Resampling) Image {
	grid := source.Grid()
	grid.Width, grid.Height = grid.Width/side, grid.Height/side
	for _, i := range []int{1, 2, 4, 5} {
		grid.Transform[i] *= float64(side)
	}
	first, count := 0, side
	if resampling == Nearest {
		first, count = side/2, 1
	}
	return Generate(grid, source.Bands(), func(tile *Tile) error {
		for y := tile.Rect.Min.Y; y < tile.Rect.Max.Y; y++ {
			squares, err := Load(source, image.Rect(tile.Rect.Min.X*side, y*side+first, tile.Rect.Max.X*side, y*side+first+count))
			if err != nil {
				return err
			}
			sums := make([]float64, tile.Bands*tile.Rect.Dx())
			for band, row := range squares.Rows() {
				for x := range tile.Rect.Dx() {
					for _, value := range row[x*side+first:][:count] {
						sums[band*tile.Rect.Dx()+x] += float64(value)
					}
				}
			}
			for i, sum := range sums {
				tile.Row(i/tile.Rect.Dx(), y)[i%tile.Rect.Dx()] = float32(sum / float64(count*count))
			}
			squares.Release()
		}
		return nil
	})
}
