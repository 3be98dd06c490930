// Package scan measures shapes by the spans in which they meet parallel lines. A union of buffered roads is then
// a merge of intervals, and no polygon is built unless its outline is wanted.
package scan

import (
	"math"
	"slices"

	"github.com/paulmach/orb"
)

const (
	unitsPerMetre = 256
	// Widest is how far from the centre a shape may lie, in metres.
	Widest = 4e6
	// The lines run at 0.3 radians, to lie along no grid of streets.
	cos, sin = 0.955336489125606, 0.29552020666133955
)

// Span is a stretch of one line, in 256ths of a metre.
type Span struct{ Line, From, To int32 }

// Lines is a family of parallel lines, numbered from the one through Centre.
type Lines struct {
	Centre  orb.Point
	Spacing float64
}

// project gives the distance along the lines and across them, in metres.
func (l Lines) project(p orb.Point) (along, across float64) {
	x, y := p[0]-l.Centre[0], p[1]-l.Centre[1]
	return x*cos + y*sin, y*cos - x*sin
}

func (l Lines) place(along, line float64) orb.Point {
	u, v := along/unitsPerMetre, line*l.Spacing
	return orb.Point{l.Centre[0] + u*cos - v*sin, l.Centre[1] + u*sin + v*cos}
}

// firstFrom is the first line at or past a distance across.
func (l Lines) firstFrom(across float64) int32 { return int32(math.Ceil(across / l.Spacing)) }

// Piece is the spans of a path's buffer, and roughly how far along the lines they lie.
type Piece struct {
	Spans  []Span
	middle int32
}

// Piece makes one.
func (l Lines) Piece(spans []Span, path orb.LineString) Piece {
	first, _ := l.project(path[0])
	last, _ := l.project(path[len(path)-1])
	return Piece{spans, toUnits((first + last) / 2)}
}

func toUnits(metres float64) int32 { return int32(math.RoundToEven(metres * unitsPerMetre)) }

// Area is that of spans whose lengths add up to this many units.
func (l Lines) Area(length float64) float64 { return length * l.Spacing / unitsPerMetre }

// Length adds up the spans, in units.
func Length(spans []Span) float64 {
	var sum int64
	for _, s := range spans {
		sum += int64(s.To - s.From)
	}
	return float64(sum)
}

// Buffer appends the spans of all that is within the radius of each segment of a path. They overlap.
func (l Lines) Buffer(into []Span, path orb.LineString, radius float64) []Span {
	bu, bv := l.project(path[0])
	for _, p := range path[1:] {
		au, av := bu, bv
		if bu, bv = l.project(p); av <= bv {
			into = l.capsule(into, au, av, bu, bv, radius)
		} else {
			into = l.capsule(into, bu, bv, au, av, radius)
		}
	}
	return into
}

// capsule has one span on each line, since it is convex. Each side follows the circle about a, then a straight
// edge, then the circle about b, which is the further across.
func (l Lines) capsule(into []Span, au, av, bu, bv, radius float64) []Span {
	var aside, rise, slope float64
	if length := math.Sqrt((bu-au)*(bu-au) + (bv-av)*(bv-av)); length > 0 {
		// The left edge is this far from the segment along the lines, and across them.
		aside, rise = radius*(bv-av)/length, radius*(bu-au)/length
	}
	if bv > av {
		slope = (bu - au) / (bv - av)
	}
	side := func(v, sign float64) float64 {
		switch {
		case v <= av-sign*rise:
			return au + sign*math.Sqrt(math.Abs(radius*radius-(v-av)*(v-av)))
		case v >= bv-sign*rise:
			return bu + sign*math.Sqrt(math.Abs(radius*radius-(v-bv)*(v-bv)))
		}
		return au + sign*aside + slope*(v-av+sign*rise)
	}
	for line, end := l.firstFrom(av-radius), l.firstFrom(bv+radius); line < end; line++ {
		v := float64(line) * l.Spacing
		into = append(into, Span{line, toUnits(side(v, -1)), toUnits(side(v, 1))})
	}
	return into
}

// Fill appends the spans of a valid area on the lines from first to before end, in order.
func (l Lines) Fill(into []Span, area orb.MultiPolygon, first, end int32) []Span {
	crossings := make([]int64, 0, 256)
	for _, polygon := range area {
		for _, ring := range polygon {
			nextU, nextV := l.project(ring[0])
			for _, p := range ring[1:] {
				au, av := nextU, nextV
				nextU, nextV = l.project(p)
				bu, bv := nextU, nextV
				// Neighbours then agree exactly on a border that they share.
				if av > bv {
					au, av, bu, bv = bu, bv, au, av
				}
				for line, stop := max(l.firstFrom(av), first), min(l.firstFrom(bv), end); line < stop; line++ {
					share := min(max((float64(line)*l.Spacing-av)/(bv-av), 0), 1)
					crossings = append(crossings, int64(line)<<32+int64(toUnits(au+share*(bu-au))))
				}
			}
		}
	}
	slices.Sort(crossings)
	for i := 1; i < len(crossings); i += 2 {
		into = append(into, Span{int32((crossings[i] + 1<<31) >> 32), int32(crossings[i-1]), int32(crossings[i])})
	}
	return into
}
