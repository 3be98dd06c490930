package raster

import (
	"image"
	"iter"
	"math"
	"sync"
)

// NoData is NaN. It equals nothing, so test with Valid.
var NoData = float32(math.NaN())

// Valid is false for nodata, since only NaN differs from itself.
func Valid(value float32) bool { return value == value }

// Tile holds an area of every band of an image. Coordinates are the image's.
type Tile struct {
	Rect  image.Rectangle
	Bands int

	values                []float32
	rowStride, bandStride int
}

var spareTiles = sync.Pool{New: func() any { return new(Tile) }}

// NewTile makes a tile whose values are yet to be set.
func NewTile(area image.Rectangle, bands int) *Tile {
	tile, size := spareTiles.Get().(*Tile), area.Dx()*area.Dy()
	if cap(tile.values) < bands*size {
		tile.values = make([]float32, bands*size)
	}
	*tile = Tile{area, bands, tile.values[:bands*size], area.Dx(), size}
	return tile
}

// Release gives the memory of a tile from NewTile or Load to the next. The tile must not be used again.
func (t *Tile) Release() { spareTiles.Put(t) }

func (t *Tile) index(band, x, y int) int {
	return band*t.bandStride + (y-t.Rect.Min.Y)*t.rowStride + x - t.Rect.Min.X
}

// At is one value. Rows are faster.
func (t *Tile) At(band, x, y int) float32 { return t.values[t.index(band, x, y)] }

// Row is the values of a band from Rect.Min.X to Rect.Max.X, to read or to set.
func (t *Tile) Row(band, y int) []float32 {
	return t.values[t.index(band, t.Rect.Min.X, y):][:t.Rect.Dx()]
}

// Rows gives every row of every band, with the band's number.
func (t *Tile) Rows() iter.Seq2[int, []float32] {
	return func(yield func(int, []float32) bool) {
		for band := range t.Bands {
			for y := t.Rect.Min.Y; y < t.Rect.Max.Y; y++ {
				if !yield(band, t.Row(band, y)) {
					return
				}
			}
		}
	}
}

// Crop is a view of an area inside the tile.
func (t *Tile) Crop(area image.Rectangle) *Tile {
	return &Tile{area, t.Bands, t.values[t.index(0, area.Min.X, area.Min.Y):], t.rowStride, t.bandStride}
}

// Select is a view of count bands.
func (t *Tile) Select(first, count int) *Tile {
	return &Tile{t.Rect, count, t.values[first*t.bandStride:], t.rowStride, t.bandStride}
}

// Fill sets every value.
func (t *Tile) Fill(value float32) {
	for _, row := range t.Rows() {
		for x := range row {
			row[x] = value
		}
	}
}

// CopyFrom takes the values of a tile that covers this one.
func (t *Tile) CopyFrom(source *Tile) {
	source = source.Crop(t.Rect)
	for band := range t.Bands {
		for y := t.Rect.Min.Y; y < t.Rect.Max.Y; y++ {
			copy(t.Row(band, y), source.Row(band, y))
		}
	}
}

// hide makes nodata of the pixels whose value in the first band of marks is hidden.
func (t *Tile) hide(marks *Tile, hidden func(mark float32) bool) {
	for y := t.Rect.Min.Y; y < t.Rect.Max.Y; y++ {
		for x, mark := range marks.Row(0, y) {
			if hidden(mark) {
				for band := range t.Bands {
					t.Row(band, y)[x] = NoData
				}
			}
		}
	}
}
