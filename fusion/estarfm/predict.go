package estarfm

import (
	"math"

	"elasticd.io/elasticd/fusion/raster"
)

const (
	// fewestSimilar pixels are needed to predict from them, and not from the window's mean change.
	fewestSimilar = 6
	// tiny keeps a temporal weight finite.
	tiny = 1e-10
)

// similar lists one target's similar pixels, by the chunks that hold any.
type similar struct {
	// cells are where the chunks start, counted from origin. A mark is a chunk's place in the distances, above a
	// bit for each of its similar lanes.
	cells, marks []int32
	weights      []float32
	pixels       []int32
	hits         []uint64

	origin, count int
	totalWeight   float64
	listed        bool
}

// reserve leaves room for whole vectors to be stored past the end.
func (s *similar) reserve(side int) {
	chunks := (side/chunkWidth+2)*side + chunkWidth
	s.cells, s.marks, s.hits = resized(s.cells, chunks), resized(s.marks, chunks), resized(s.hits, chunks)
	s.weights, s.pixels = resized(s.weights, chunks*chunkWidth), resized(s.pixels, chunks*chunkWidth)
}

func (b *block) predict(out *raster.Tile) {
	b.means.start(b)
	out = out.Crop(b.area)
	rows := make([][]float32, len(b.changes))
	for y := b.area.Min.Y; y < b.area.Max.Y; y++ {
		b.means.slideTo(b, y)
		for i := range rows {
			rows[i] = out.Row(b.dates[i/b.Bands]*b.Bands+i%b.Bands, y)
		}
		for x := b.area.Min.X; x < b.area.Max.X; x++ {
			if cell := b.cell(x, y); b.target[cell] != 0 {
				b.findSimilar(x, y, cell)
				for band := range b.Bands {
					b.predictBand(band, cell, x-b.area.Min.X, rows)
				}
			}
		}
	}
}

func (b *block) findSimilar(x, y, cell int) {
	s, left := &b.similar, x-b.Reach
	s.origin, s.listed = b.cell(left&^(stripWidth-1), y-b.Reach), false
	window := b.windows[left&(stripWidth-1)]
	b.find(window, b.keys.planes[s.origin:], len(b.valid), b.keys.spansOf(cell), s.hits)
	chunks, count := b.pack(window, s.hits, distanceStride(b.Reach), s.cells[:cap(s.cells)], s.marks)
	s.cells, s.count = s.cells[:chunks], count
	if count >= fewestSimilar {
		s.totalWeight = float64(b.weigh(s.cells, s.marks, b.discord[s.origin:], b.distances, s.weights))
	}
}

// predictBand sets one band of a target for every date.
func (b *block) predictBand(band, cell, column int, rows [][]float32) {
	s := &b.similar
	fine1, fine2 := b.plane(Fine(b.basis[0]), band), b.plane(Fine(b.basis[1]), band)
	own1, own2 := float64(fine1[cell]), float64(fine2[cell])
	var slope float64
	for i := band; i < len(rows); i += b.Bands {
		mean1, mean2 := b.means.at(i, column)
		if s.count < fewestSimilar {
			mean1, mean2 = mean1+tiny, mean2+tiny
			rows[i][column] = float32(between(own1+mean1, own2+mean2, nearness(math.Abs(mean1), math.Abs(mean2))))
			continue
		}
		change1, change2, spread := b.blend(s.cells, s.weights, b.changes[i][0][s.origin:], b.changes[i][1][s.origin:])
		if i == band {
			slope = b.slope(band, float64(spread))
		}
		first := nearness(math.Abs(mean1)+tiny, math.Abs(mean2)+tiny)
		value := between(own1, own2, first) + slope/s.totalWeight*between(float64(change1), float64(change2), first)
		if value <= b.Low || value >= b.High {
			near1, near2, _ := b.blend(s.cells, s.weights, fine1[s.origin:], fine2[s.origin:])
			value = between(float64(near1), float64(near2), first) / s.totalWeight
		}
		rows[i][column] = float32(value)
	}
}

// nearness is the weight of the first pair, given how much has changed since each.
func nearness(change1, change2 float64) float64 {
	if change1 == change2 {
		return 0.5
	}
	return change2 / (change1 + change2)
}

func between(a, b, weightOfA float64) float64 { return b + weightOfA*(a-b) }
