package walkability

import (
	"slices"

	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability/geo"
	"elasticd.io/elasticd/walkability/network"
)

const (
	// mostCached bounds a scorer's memory, at about 12 bytes each.
	mostCached = 8_000_000
	// onOutline lets what lies on the outline count, whichever way rounding falls.
	onOutline = 1e-6
)

// Scorer scores origins on one goroutine. It caches what it learns of each road, so origins that are near each
// other are best scored together. No result depends on the cache.
type Scorer struct {
	*Index
	walker *network.Walker
	scales [len(finenesses)]*scale
	// beside has what is within the buffer of each edge.
	beside []*surroundings
	cached int

	met     [kinds]geo.Set
	found   []int32
	parcels parcelCache
}

// The kinds of thing that a neighbourhood has or has not, by exact distance.
const (
	intersections = iota
	zones
	parcels
	kinds
)

// surroundings number the things of each kind that are within the buffer of an edge.
type surroundings [kinds][]int32

// Scorer makes one.
func (x *Index) Scorer() *Scorer {
	s := &Scorer{
		Index: x, walker: x.network.Walker(),
		met: [kinds]geo.Set{geo.NewSet(len(x.intersections)), geo.NewSet(len(x.Zones)), geo.NewSet(len(x.Parcels))},
	}
	s.forget()
	return s
}

func (s *Scorer) forget() {
	s.beside, s.cached, s.parcels = make([]*surroundings, len(s.network.Edges)), 0, newParcelCache(s.Index)
	for i, fineness := range finenesses {
		s.scales[i] = newScale(s.Index, fineness)
	}
}

// Score measures one origin's neighbourhood.
func (s *Scorer) Score(origin orb.Point, withOutline bool) Result {
	if !geo.Somewhere(origin) {
		return Result{Status: NoLocation}
	}
	start, found := s.network.Snap(origin, s.Distance+s.Buffer)
	if !found {
		return Result{Status: NoRoad}
	}
	if size := s.cached + s.parcels.size + s.scales[0].size() + s.scales[1].size() + s.scales[2].size(); size > mostCached {
		s.forget()
	}
	reach := s.walker.Walk(start, s.Distance)
	r := Result{Status: NoPopulation, Stranded: reach.Stranded, CutShort: reach.CutShort, SnapDistance: start.Gap, ReachedLength: reach.Length}

	s.meet(reach)
	r.Connections, r.DensityZones = len(s.met[intersections].Members), len(s.met[zones].Members)
	for _, zone := range s.met[zones].Members {
		r.Status, r.AverageDensity = OK, r.AverageDensity+s.densities[zone]/float64(r.DensityZones)
	}
	r.ResidentialArea, r.Addresses = s.parcels.residential(s.met[parcels].Members, s.scales[0].lines)

	for _, scale := range s.scales {
		scale.covered = false
	}
	for _, scale := range s.scales {
		if scale.measure(reach, &r); scale.fineEnough(&r) {
			break
		}
	}
	if withOutline {
		r.Outline = s.scales[1].outline(reach)
	}
	return r
}

// meet gathers all that is within the buffer of the reached roads.
func (s *Scorer) meet(reach network.Reach) {
	for kind := range s.met {
		s.met[kind].Clear()
	}
	for _, edge := range reach.Whole {
		for kind, near := range s.surroundingsOf(edge) {
			for _, id := range near {
				s.met[kind].Add(id)
			}
		}
	}
	for _, stretch := range reach.Cut {
		for kind, near := range s.surroundingsOf(stretch.Edge) {
			for _, id := range near {
				if !s.met[kind].Has(id) && s.isNear(stretch.Line, kind, id) {
					s.met[kind].Add(id)
				}
			}
		}
	}
}

func (s *Scorer) surroundingsOf(edge int32) *surroundings {
	if s.beside[edge] != nil {
		return s.beside[edge]
	}
	road, near := s.network.Edges[edge].Line, &surroundings{}
	around := geo.Around(road, s.Buffer+onOutline)
	for kind, index := range [kinds]*geo.Index{s.intersectionIndex, s.zoneIndex, s.parcelIndex} {
		s.found = s.found[:0]
		index.Search(around, func(id int32) {
			if s.isNear(road, kind, id) {
				s.found = append(s.found, id)
			}
		})
		near[kind], s.cached = slices.Clone(s.found), s.cached+3+len(s.found)/3
	}
	s.beside[edge] = near
	return near
}

func (s *Scorer) isNear(road orb.LineString, kind int, id int32) bool {
	switch kind {
	case intersections:
		return geo.PointNear(road, s.intersections[id], s.Buffer+onOutline)
	case zones:
		return geo.AreaNear(road, s.Zones[id], s.Buffer+onOutline)
	}
	return geo.AreaNear(road, s.Parcels[id], s.Buffer+onOutline)
}
