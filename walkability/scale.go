package walkability

import (
	"slices"

	"elasticd.io/elasticd/walkability/geo"
	"elasticd.io/elasticd/walkability/network"
	"elasticd.io/elasticd/walkability/scan"
)

// finenesses are how many scan lines cross a buffered road's width, from the usual to the finest. A whole number
// makes even a road that runs along the lines exact.
var finenesses = [...]float64{25, 75, 400}

// scale measures areas with scan lines of one spacing.
type scale struct {
	*Index
	lines        scan.Lines
	zones, plots *scan.Layer
	// buffers has the spans of whole edges.
	buffers map[int32][]scan.Span
	cached  int

	// spans are the present neighbourhood's, if covered is true.
	spans   []scan.Span
	covered bool

	union, edgeUnion scan.Union
	scratch          []scan.Span
	order            []int64
	lengths          []int64
	met              geo.Set
}

func newScale(x *Index, fineness float64) *scale {
	lines, areas := scan.Lines{Centre: x.centre, Spacing: 2 * x.Buffer / fineness}, max(len(x.Zones), len(x.Plots))
	return &scale{
		Index: x, lines: lines, zones: scan.NewLayer(lines, x.Zones, x.zoneIndex), plots: scan.NewLayer(lines, x.Plots, x.plotIndex),
		buffers: map[int32][]scan.Span{}, lengths: make([]int64, areas), met: geo.NewSet(areas),
	}
}

func (s *scale) size() int { return s.cached + s.zones.Size + s.plots.Size }

// cover finds the neighbourhood's spans.
func (s *scale) cover(reach network.Reach) []scan.Span {
	if s.covered {
		return s.spans
	}
	s.order = s.order[:0]
	for i, edge := range reach.Whole {
		s.order = append(s.order, int64(s.lines.Position(s.network.Edges[edge].Line[0]))<<32|int64(i))
	}
	for i, stretch := range reach.Cut {
		s.order = append(s.order, int64(s.lines.Position(stretch[0]))<<32|int64(len(reach.Whole)+i))
	}
	slices.Sort(s.order)
	for _, key := range s.order {
		if i := int(int32(key)); i < len(reach.Whole) {
			s.union.Add(s.bufferOf(reach.Whole[i]))
		} else {
			s.scratch = s.lines.Buffer(s.scratch[:0], reach.Cut[i-len(reach.Whole)], s.Buffer)
			s.union.Add(s.scratch)
		}
	}
	s.spans, s.covered = s.union.Take(s.spans[:0]), true
	return s.spans
}

func (s *scale) bufferOf(edge int32) []scan.Span {
	spans := s.buffers[edge]
	if spans == nil {
		s.scratch = s.lines.Buffer(s.scratch[:0], s.network.Edges[edge].Line, s.Buffer)
		s.edgeUnion.Add(s.scratch)
		spans = slices.Clone(s.edgeUnion.Take(s.scratch[:0]))
		s.buffers[edge], s.cached = spans, s.cached+len(spans)+4
	}
	return spans
}

func (s *scale) measure(reach network.Reach, r *Result) {
	spans := s.cover(reach)
	r.Area, r.LandUse, r.ApportionedDensity = s.lines.Area(scan.Length(spans)), make([]float64, len(s.Categories)), 0
	s.overlap(s.plots, spans, func(plot int32, area float64) { r.LandUse[s.Uses[plot]] += area })
	s.overlap(s.zones, spans, func(zone int32, area float64) { r.ApportionedDensity += s.densities[zone] * area / r.Area })
}

func (s *scale) overlap(layer *scan.Layer, spans []scan.Span, shared func(id int32, area float64)) {
	layer.Overlap(spans, s.lengths, &s.met)
	for _, id := range s.met.Members {
		shared(id, s.lines.Area(float64(s.lengths[id])))
		s.lengths[id] = 0
	}
	s.met.Clear()
}

// fineEnough is true if the neighbourhood, and its land of any category, are large beside the spacing. The mix is
// of shares of that land, however little there is.
func (s *scale) fineEnough(r *Result) bool {
	const leastArea, leastLand = 10_000, 5000
	square := s.lines.Spacing * s.lines.Spacing
	return r.Area >= leastArea*square && (len(s.Plots) == 0 || sum(r.LandUse) >= leastLand*square)
}

func (s *scale) outline(reach network.Reach) geo.Packed {
	return geo.Pack(s.lines.Outline(s.cover(reach), s.Buffer/200))
}
