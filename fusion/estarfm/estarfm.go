// Package estarfm is the fusion model of Zhu, Chen, Gao, Chen and Masek (2010), as a raster operator.
//
// Its input has the bands of fine 1, coarse 1, fine 2 and coarse 2, and then those of each date's coarse image.
// Its output has the bands of each date.
package estarfm

import (
	"image"
	"slices"
	"sync"

	"elasticd.io/elasticd/fusion/raster"
)

// FirstDate is the place of the first date's image in the input.
const FirstDate = 4

// Fine is the place of a pair's fine image in the input.
func Fine(pair int) int { return 2 * pair }

// Coarse is the place of a pair's coarse image in the input.
func Coarse(pair int) int { return 2*pair + 1 }

// Basis names the two pairs that a pixel is predicted from. A pair that is clear alone stands in for both.
type Basis [2]int

// Bases are in order of preference.
var Bases = [...]Basis{{0, 1}, {0, 0}, {1, 1}}

// Thresholds say how near a neighbour must be to count as similar: for each basis, in each band of its first fine
// image and then of its second.
type Thresholds [len(Bases)][]float64

// Model holds the parameters.
type Model struct {
	Bands int
	// Reach is half the window, without its centre.
	Reach int
	// Low and High bound plausible values.
	Low, High float64
	Dates     []Thresholds
}

// Operator predicts each date with the best kernel for this CPU.
func (m Model) Operator() raster.Operator { return m.operator(fastestKernel()) }

func (m Model) operator(k kernel) raster.Operator {
	distances := distancesWithin(m.Reach)
	blocks := sync.Pool{New: func() any { return &block{Model: m, kernel: k, distances: distances} }}
	return raster.Operator{Reach: m.Reach, Bands: len(m.Dates) * m.Bands, Apply: func(in, out *raster.Tile) {
		b := blocks.Get().(*block)
		defer blocks.Put(b)
		out.Fill(raster.NoData)
		width := min(out.Rect.Dx(), 256)
		for _, area := range raster.Areas(out.Rect, image.Pt(width, mostTargets/width)) {
			b.load(in, area)
			for basis := range Bases {
				for _, dates := range b.datesThatShare(basis) {
					if b.prepare(basis, dates) {
						b.predict(out)
					}
				}
			}
		}
	}}
}

// datesThatShare groups the dates that have the same similar pixels, and so the same weights and slopes.
func (b *block) datesThatShare(basis int) (groups [][]int) {
	for date := range b.Dates {
		at := slices.IndexFunc(groups, func(group []int) bool {
			return slices.Equal(b.clear[FirstDate+date], b.clear[FirstDate+group[0]]) && slices.Equal(b.thresholds(basis, date), b.thresholds(basis, group[0]))
		})
		if at < 0 {
			at, groups = len(groups), append(groups, nil)
		}
		groups[at] = append(groups[at], date)
	}
	return groups
}
