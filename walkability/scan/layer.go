package scan

import (
	"cmp"
	"slices"

	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability/geo"
)

// A tile is 64 lines of 512 m.
const tileLineBits, tileUnitBits = 6, 17

// Layer has the spans of many areas, worked out tile by tile as they are needed. It serves one goroutine.
type Layer struct {
	lines Lines
	areas []orb.MultiPolygon
	index *geo.Index
	tiles map[[2]int32]*tile
	// recent spares most spans the map.
	recent [8]*tile
	// Size counts the cuts that it holds.
	Size int
}

type tile struct {
	key  [2]int32
	rows [1 << tileLineBits][]cut
}

// cut is a span of one area, as far as it is in the tile.
type cut struct{ from, to, area int32 }

// NewLayer takes valid areas, and their index.
func NewLayer(lines Lines, areas []orb.MultiPolygon, index *geo.Index) *Layer {
	return &Layer{lines: lines, areas: areas, index: index, tiles: map[[2]int32]*tile{}}
}

// Overlap adds to each area's item of lengths the units that it shares with the spans, and notes the area in met.
func (l *Layer) Overlap(spans []Span, lengths []int64, met *geo.Set) {
	for _, s := range spans {
		for column := s.From >> tileUnitBits; column <= s.To>>tileUnitBits; column++ {
			key := [2]int32{column, s.Line >> tileLineBits}
			t := l.recent[column&7]
			if t == nil || t.key != key {
				t = l.tile(key)
				l.recent[column&7] = t
			}
			for _, p := range t.rows[s.Line&(1<<tileLineBits-1)] {
				if p.from >= s.To {
					break
				}
				if shared := min(p.to, s.To) - max(p.from, s.From); shared > 0 {
					met.Add(p.area)
					lengths[p.area] += int64(shared)
				}
			}
		}
	}
}

func (l *Layer) tile(key [2]int32) *tile {
	if t := l.tiles[key]; t != nil {
		return t
	}
	t := &tile{key: key}
	from, to, first, end := key[0]<<tileUnitBits, (key[0]+1)<<tileUnitBits, key[1]<<tileLineBits, (key[1]+1)<<tileLineBits
	var corners orb.MultiPoint
	for _, corner := range [...][2]int32{{from, first}, {to, first}, {from, end}, {to, end}} {
		corners = append(corners, l.lines.place(float64(corner[0]), float64(corner[1])))
	}
	var spans []Span
	l.index.Search(corners.Bound(), func(area int32) {
		spans = l.lines.Fill(spans[:0], l.areas[area], first, end)
		for _, s := range spans {
			if p := (cut{max(s.From, from), min(s.To, to), area}); p.from < p.to {
				t.rows[s.Line-first] = append(t.rows[s.Line-first], p)
			}
		}
	})
	for _, row := range t.rows {
		slices.SortFunc(row, func(a, b cut) int { return cmp.Compare(a.from, b.from) })
		l.Size += cap(row) + 2
	}
	l.tiles[key] = t
	return t
}
