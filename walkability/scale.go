package walkability

import (
	"slices"

	"elasticd.io/elasticd/walkability/geo"
	"elasticd.io/elasticd/walkability/network"
	"elasticd.io/elasticd/walkability/scan"
)

// finenesses are how many scan lines cross a buffered road's width, from the usual to the finest. A whole number
// makes even a road that runs along the lines exact.
var finenesses = [...]float64{25, 50, 400}

// scale measures areas with scan lines of one spacing.
type scale struct {
	*Index
	lines        scan.Lines
	zones, plots *scan.Layer
	// buffers has the spans of whole edges.
	buffers []scan.Piece
	cached  int

	// spans are the present neighbourhood's, if covered is true.
	spans   []scan.Span
	covered bool

	union   scan.Union
	scratch []scan.Span
	pieces  []scan.Piece
	lengths []int64
	met     geo.Set
}

func newScale(x *Index, fineness float64) *scale {
	lines, areas := scan.Lines{Centre: x.centre, Spacing: 2 * x.Buffer / fineness}, max(len(x.Zones), len(x.Plots))
	return &scale{
		Index: x, lines: lines, zones: scan.NewLayer(lines, x.Zones, x.zoneIndex), plots: scan.NewLayer(lines, x.Plots, x.plotIndex),
		buffers: make([]scan.Piece, len(x.network.Edges)), lengths: make([]int64, areas), met: geo.NewSet(areas),
	}
}

func (s *scale) size() int { return s.cached + s.zones.Size + s.plots.Size }

// cover finds the neighbourhood's spans.
func (s *scale) cover(reach network.Reach) []scan.Span {
	if s.covered {
		return s.spans
	}
	s.pieces, s.scratch = s.pieces[:0], s.scratch[:0]
	for _, edge := range reach.Whole {
		s.pieces = append(s.pieces, s.bufferOf(edge))
	}
	for _, stretch := range reach.Cut {
		before := len(s.scratch)
		s.scratch = s.lines.Buffer(s.scratch, stretch.Line, s.Buffer)
		s.pieces = append(s.pieces, s.lines.Piece(s.scratch[before:], stretch.Line))
	}
	s.union.AddAll(s.pieces)
	s.spans, s.covered = s.union.Take(s.spans[:0]), true
	return s.spans
}

func (s *scale) bufferOf(edge int32) scan.Piece {
	if s.buffers[edge].Spans == nil {
		line := s.network.Edges[edge].Line
		spans := s.lines.Buffer(s.spans[:0], line, s.Buffer)
		if len(line) > 2 {
			s.union.Add(spans)
			spans = s.union.Take(spans[:0])
		}
		s.buffers[edge], s.cached = s.lines.Piece(slices.Clone(spans), line), s.cached+len(spans)
	}
	return s.buffers[edge]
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
	const leastArea, leastLand = 10000, 5000
	square := s.lines.Spacing * s.lines.Spacing
	return r.Area >= leastArea*square && (len(s.Plots) == 0 || sum(r.LandUse) >= leastLand*square)
}

func (s *scale) outline(reach network.Reach) geo.Packed {
	return geo.Pack(s.lines.Outline(s.cover(reach), s.Buffer/200))
}
