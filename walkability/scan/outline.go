package scan

import (
	"math"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"

	"elasticd.io/elasticd/walkability/geo"
)

// Outline joins the ends of a connected shape's merged spans into a polygon, with the shell anticlockwise, and
// then leaves out the points that are within the tolerance of the rest.
func (l Lines) Outline(spans []Span, tolerance float64) orb.Polygon {
	spans = bridged(spans, toUnits(4*tolerance))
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
	var ring orb.Ring
	for first := range next {
		ring = ring[:0]
		for end := int32(first); next[end] >= 0; end, next[end] = next[end], -1 {
			ring = l.appendEnd(ring, spans, int(end), int(next[end]))
		}
		if len(ring) > 2 {
			if thin := thinned(append(ring, ring[0]), tolerance); len(thin) > 3 {
				rings = append(rings, thin)
			}
		}
	}
	// The shell is the only ring that holds all the others, and so has the longest diagonal.
	shell, longest := 0, 0.0
	for i, ring := range rings {
		if b := geo.Around(orb.LineString(ring), 0); planar.DistanceSquared(b.Min, b.Max) > longest {
			shell, longest = i, planar.DistanceSquared(b.Min, b.Max)
		}
	}
	if shell > 0 {
		rings[0], rings[shell] = rings[shell], rings[0]
	}
	return rings
}

// bridged closes the gaps whose sides could cross once they are thinned.
func bridged(spans []Span, narrowest int32) []Span {
	joined := make([]Span, 0, len(spans))
	for _, s := range spans {
		if last := len(joined) - 1; last >= 0 && joined[last].Line == s.Line && s.From-joined[last].To < narrowest {
			joined[last].To = s.To
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

// thinned keeps a point only where no straight line from the last kept one passes within the tolerance of all
// between. The directions that still do form a wedge, so one pass is enough, where Douglas-Peucker takes many.
func thinned(ring orb.Ring, tolerance float64) orb.Ring {
	kept := orb.Ring{ring[0]}
	var left, right orb.Point
	farthest := 0.0
	turn := func(a, b orb.Point) float64 { return a[0]*b[1] - a[1]*b[0] }
	for i := 1; i < len(ring); i++ {
		last := kept[len(kept)-1]
		way := orb.Point{ring[i][0] - last[0], ring[i][1] - last[1]}
		distance := math.Sqrt(way[0]*way[0] + way[1]*way[1])
		if farthest > 0 && (turn(left, way) > 0 || turn(right, way) < 0 || distance < farthest-tolerance) {
			kept, farthest, i = append(kept, ring[i-1]), 0, i-1
			continue
		}
		if distance <= tolerance {
			continue
		}
		aside := tolerance / distance
		toLeft, toRight := orb.Point{way[0] - aside*way[1], way[1] + aside*way[0]}, orb.Point{way[0] + aside*way[1], way[1] - aside*way[0]}
		if farthest == 0 || turn(left, toLeft) < 0 {
			left = toLeft
		}
		if farthest == 0 || turn(right, toRight) > 0 {
			right = toRight
		}
		farthest = max(farthest, distance)
	}
	return append(kept, ring[0])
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
