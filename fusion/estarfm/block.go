package estarfm

import (
	"bytes"
	"image"
	"math"
	"slices"

	"elasticd.io/elasticd/fusion/raster"
)

// block is one thread's working memory for an area of targets and the cells around it.
type block struct {
	Model
	kernel
	distances []float32

	area image.Rectangle
	layout
	windows [stripWidth][]group
	// planes holds each input band, with 0 for nodata. clear has a 1 where an input image has all its bands.
	planes [][]float32
	clear  [][]uint8
	// whole is true if the fine images hold only whole numbers.
	whole bool

	// The rest is for one basis, and the dates that share it.
	basis         Basis
	dates         []int
	valid, target []uint8
	discord       []float32
	// changes holds the date's coarse value less that of each pair, for each date and band.
	changes [][2][]float32
	keys    keys
	records [][]record
	means   windowMeans
	similar similar
}

func (b *block) plane(input, band int) []float32 { return b.planes[input*b.Bands+band] }

// load copies the input into strips.
func (b *block) load(in *raster.Tile, area image.Rectangle) {
	previous := b.layout
	if b.area, b.layout = area, layoutAround(area, b.Reach); b.rows != previous.rows {
		b.windows = b.layout.windows(b.Reach)
	}
	b.planes, b.clear = resized(b.planes, in.Bands), resized(b.clear, in.Bands/b.Bands)
	in = in.Crop(area.Inset(-b.Reach))
	for input := range b.clear {
		b.clear[input] = resized(b.clear[input], b.cells())
		fill(b.clear[input], 1)
		for band := input * b.Bands; band < (input+1)*b.Bands; band++ {
			b.planes[band] = resized(b.planes[band], b.cells())
			b.loadBand(in, band, b.clear[input])
		}
	}
	b.whole = true
	for i := range 2 * b.Bands {
		b.whole = b.whole && allWhole(b.plane(Fine(i/b.Bands), i%b.Bands))
	}
}

func (b *block) loadBand(in *raster.Tile, band int, present []uint8) {
	plane := b.planes[band]
	fill(plane, raster.NoData)
	for y := in.Rect.Min.Y; y < in.Rect.Max.Y; y++ {
		row := in.Row(band, y)
		for x := in.Rect.Min.X; len(row) > 0; {
			copied := copy(plane[b.cell(x, y):][:stripWidth-x&(stripWidth-1)], row)
			x, row = x+copied, row[copied:]
		}
	}
	present = present[:len(plane)]
	for cell, value := range plane {
		if !raster.Valid(value) {
			plane[cell], present[cell] = 0, 0
		}
	}
}

// fill doubles what it has set, which is far faster than a loop.
func fill[T any](items []T, value T) {
	items[0] = value
	for set := 1; set < len(items); set *= 2 {
		copy(items[set:], items[:set])
	}
}

func allWhole(values []float32) bool {
	for _, value := range values {
		if float32(int32(value)) != value {
			return false
		}
	}
	return true
}

// thresholds are rounded up where that changes nothing, so that dates whose gaps are elsewhere can share the block.
func (b *block) thresholds(basis, date int) []float64 {
	thresholds := slices.Clone(b.Dates[date][basis])
	for i, threshold := range thresholds {
		// In a constant band, equal values are similar.
		if thresholds[i] = max(threshold, math.SmallestNonzeroFloat64); b.whole {
			thresholds[i] = math.Ceil(thresholds[i])
		}
	}
	return thresholds
}

// prepare works out all that does not depend on the target. It is false if no pixel is predicted from this basis.
func (b *block) prepare(basis int, dates []int) bool {
	b.basis, b.dates = Bases[basis], dates
	if !b.markTargets() {
		return false
	}
	b.keys.build(b, b.thresholds(basis, dates[0]))
	b.measureDiscord()
	b.changes = resized(b.changes, len(dates)*b.Bands)
	for i := range b.changes {
		for k, pair := range b.basis {
			b.changes[i][k] = b.change(b.changes[i][k], b.plane(FirstDate+dates[i/b.Bands], i%b.Bands), b.plane(Coarse(pair), i%b.Bands))
		}
	}
	b.records = resized(b.records, b.Bands)
	for band := range b.records {
		b.records[band] = b.records[band][:0]
	}
	b.similar.reserve(2*b.Reach + 1)
	return true
}

func (b *block) markTargets() bool {
	first, second := b.basis[0], b.basis[1]
	b.valid = intersect(b.valid, b.clear[FirstDate+b.dates[0]], b.clear[Fine(first)], b.clear[Coarse(first)], b.clear[Fine(second)], b.clear[Coarse(second)])
	b.target = resized(b.target, b.cells())
	clear(b.target)
	for y := b.area.Min.Y; y < b.area.Max.Y; y++ {
		for x := b.area.Min.X; x < b.area.Max.X; {
			cell := b.cell(x, y)
			x += copy(b.target[cell:][:min(stripWidth-x&(stripWidth-1), b.area.Max.X-x)], b.valid[cell:])
		}
	}
	if first == second {
		fine, coarse := b.clear[Fine(1-first)], b.clear[Coarse(1-first)]
		for cell := range b.target {
			b.target[cell] &^= fine[cell] & coarse[cell]
		}
	}
	return slices.Contains(b.target, 1)
}

// intersect sets into to 1 where all the masks are.
func intersect(into []uint8, masks ...[]uint8) []uint8 {
	into = append(into[:0], masks[0]...)
	for _, mask := range masks[1:] {
		if bytes.Equal(mask, into) {
			continue
		}
		for i, bit := range mask[:len(into)] {
			into[i] &= bit
		}
	}
	return into
}

func (b *block) change(into, to, from []float32) []float32 {
	into = resized(into, len(b.valid))
	to, from = to[:len(into)], from[:len(into)]
	for cell, valid := range b.valid {
		into[cell] = (to[cell] - from[cell]) * float32(valid)
	}
	return into
}
