package estarfm

import (
	"image"
	"math"
	"slices"
)

const (
	// A strip is as wide as a vector of 16-bit keys, and a chunk as one of float32 values.
	stripWidth, chunkWidth = 16, 8
	// A group is the 64 pixels of a strip that one mask covers.
	groupRows = 4
)

// layout numbers the cells of a block down one strip after another, so that a window is a few long runs of memory.
// Strips start at multiples of their width in the image. A pixel's lane, and with it the order of every sum, is
// then the same however the image is tiled.
type layout struct {
	origin       image.Point
	strips, rows int
}

func layoutAround(area image.Rectangle, reach int) layout {
	around := area.Inset(-reach)
	origin := image.Pt(around.Min.X&^(stripWidth-1), around.Min.Y)
	return layout{origin, (around.Max.X - origin.X + stripWidth - 1) / stripWidth, around.Dy() + groupRows - 1}
}

func (l layout) cells() int { return l.strips * l.rows * stripWidth }

func (l layout) cell(x, y int) int {
	column := uint(x - l.origin.X)
	return (int(column/stripWidth)*l.rows+y-l.origin.Y)*stripWidth + int(column%stripWidth)
}

// group is a part of a window. Its fields are known to the assembly.
type group struct {
	// inside has a bit for each of the cells that is in the window.
	inside uint64
	// cell counts from the top of the window's first strip, and distance is that cell's place in the distances.
	cell, distance int32
}

// windows lists the groups of a window for each lane that its left edge can have.
func (l layout) windows(reach int) (byLane [stripWidth][]group) {
	side := 2*reach + 1
	for lane := range byLane {
		for strip := 0; strip*stripWidth < lane+side; strip++ {
			left := strip*stripWidth - lane
			columns := uint64(1)<<min(side-left, stripWidth) - 1<<max(-left, 0)
			for top := 0; top < side; top += groupRows {
				g := group{cell: int32((strip*l.rows + top) * stripWidth), distance: int32(top*distanceStride(reach) + stripWidth + left)}
				for row := range min(groupRows, side-top) {
					g.inside |= columns << (row * stripWidth)
				}
				byLane[lane] = append(byLane[lane], g)
			}
		}
	}
	return byLane
}

// distanceStride leaves a strip's width on each side, for chunks that overhang the window.
func distanceStride(reach int) int { return 2*reach + 1 + 2*stripWidth }

// distancesWithin tabulates the model's relative distance of each neighbour.
func distancesWithin(reach int) []float32 {
	stride := distanceStride(reach)
	distances := make([]float32, stride*(2*reach+1))
	for i := range distances {
		distances[i] = float32(1 + math.Hypot(float64(i%stride-stripWidth-reach), float64(i/stride-reach))/float64(reach))
	}
	return distances
}

// resized keeps the memory of a slice, and not its values.
func resized[T any](items []T, length int) []T { return slices.Grow(items[:0], length)[:length] }
