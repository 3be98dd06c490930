package scan

import (
	"cmp"
	"math"
	"slices"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
	"github.com/paulmach/orb/simplify"
)

// Outline joins the ends of a connected shape's merged spans into a polygon, with the shell anticlockwise, and
// then leaves out the points that are within the tolerance of the rest.
func (l Lines) Outline(spans []Span, tolerance float64) orb.Polygon {
	// Ends are numbered: span i starts at 2i and stops at 2i+1.
	next := make([]int32, 2*len(spans))
	for below, above := 0, 0; below < len(spans); {
		top := above
		for top < len(spans) && spans[top].Line == spans[above].Line {
			top++
		}
		link(spans, next, 2*below, 2*above, 2*top)
		below, above = above, top
	}
	var rings orb.Polygon
	for first := range next {
		var ring orb.Ring
		for end := int32(first); next[end] >= 0; end, next[end] = next[end], -1 {
			ring = l.appendEnd(ring, spans, int(end), int(next[end]))
		}
		if len(ring) > 2 {
			if ring = simplify.DouglasPeucker(tolerance).Ring(append(ring, ring[0])); len(ring) > 3 {
				rings = append(rings, ring)
			}
		}
	}
	slices.SortStableFunc(rings, func(a, b orb.Ring) int { return cmp.Compare(math.Abs(planar.Area(b)), math.Abs(planar.Area(a))) })
	return rings
}

// appendEnd adds an end, and the way to the next if that is on the same line: the outline then turns somewhere
// before the neighbouring line, and halfway is the best guess.
func (l Lines) appendEnd(ring orb.Ring, spans []Span, end, next int) orb.Ring {
	from, to, line := float64(position(spans, end)), float64(position(spans, next)), float64(spans[end/2].Line)
	if ring = append(ring, l.place(from, line)); spans[end/2].Line != spans[next/2].Line {
		return ring
	}
	ramp, halfway := math.Copysign(min(math.Abs(to-from)/2, 4*l.Spacing*unitsPerMetre), to-from), line+float64(end%2)-0.5
	return append(ring, l.place(from+ramp, halfway), l.place(to-ramp, halfway))
}

func position(spans []Span, end int) int32 {
	if end%2 == 0 {
		return spans[end/2].From
	}
	return spans[end/2].To
}

// link draws the outline between two neighbouring lines, whose ends are numbered from below to above and from above
// to top. Taken in order along the lines, each two ends bound a stretch that only one line covers, and so are joined.
func link(spans []Span, next []int32, below, above, top int) {
	lower, upper := below, above
	take := func() int {
		if upper == top || lower < above && position(spans, lower) <= position(spans, upper) {
			lower++
			return lower - 1
		}
		upper++
		return upper - 1
	}
	for lower < above || upper < top {
		// The outline goes up where spans stop, and down where they start.
		if a, b := take(), take(); a < above == (a%2 == 1) {
			next[a] = int32(b)
		} else {
			next[b] = int32(a)
		}
	}
}
