package walkability

import (
	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability/geo"
	"elasticd.io/elasticd/walkability/network"
)

// mostCached bounds a scorer's memory, at about 12 bytes each.
const mostCached = 8_000_000

// Scorer scores origins on one goroutine. It caches what it learns of each road, so origins that are near each
// other are best scored together. No result depends on the cache.
type Scorer struct {
	*Index
	walker *network.Walker
	scales [len(finenesses)]*scale
	// beside has what is within the buffer of each whole edge.
	beside []*surroundings
	cached int

	intersectionsMet, zonesMet, parcelsMet geo.Set
	parcels                                parcelCache
}

// surroundings number the intersections, zones and parcels within the buffer of a road, by exact distance.
type surroundings struct{ intersections, zones, parcels []int32 }

// Scorer makes one.
func (x *Index) Scorer() *Scorer {
	s := &Scorer{
		Index: x, walker: x.network.Walker(),
		intersectionsMet: geo.NewSet(len(x.intersections)), zonesMet: geo.NewSet(len(x.Zones)), parcelsMet: geo.NewSet(len(x.Parcels)),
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
	r.Connections, r.DensityZones = len(s.intersectionsMet.Members), len(s.zonesMet.Members)
	for _, zone := range s.zonesMet.Members {
		r.Status, r.AverageDensity = OK, r.AverageDensity+s.densities[zone]/float64(r.DensityZones)
	}
	r.ResidentialArea, r.Addresses = s.parcels.residential(s.parcelsMet.Members, s.scales[0].lines)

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
	s.intersectionsMet.Clear()
	s.zonesMet.Clear()
	s.parcelsMet.Clear()
	for _, edge := range reach.Whole {
		if s.beside[edge] == nil {
			s.beside[edge] = s.surroundingsOf(s.network.Edges[edge].Line, false)
			s.cached += 8 + (len(s.beside[edge].intersections)+len(s.beside[edge].parcels))/3
		}
		s.add(s.beside[edge])
	}
	for _, stretch := range reach.Cut {
		s.add(s.surroundingsOf(stretch, true))
	}
}

func (s *Scorer) add(near *surroundings) {
	for _, id := range near.intersections {
		s.intersectionsMet.Add(id)
	}
	for _, id := range near.zones {
		s.zonesMet.Add(id)
	}
	for _, id := range near.parcels {
		s.parcelsMet.Add(id)
	}
}

// surroundingsOf spares the test of what is already met, if only the new is wanted.
func (s *Scorer) surroundingsOf(road orb.LineString, onlyNew bool) *surroundings {
	// What lies on the outline counts, whichever way rounding falls.
	reach := s.Buffer + 1e-6
	around, near := road.Bound().Pad(reach), &surroundings{}
	s.intersectionIndex.Search(around, func(id int32) {
		if !(onlyNew && s.intersectionsMet.Has(id)) && geo.PointNear(road, s.intersections[id], reach) {
			near.intersections = append(near.intersections, id)
		}
	})
	areasNear := func(areas []orb.MultiPolygon, index *geo.Index, met *geo.Set, into *[]int32) {
		index.Search(around, func(id int32) {
			if !(onlyNew && met.Has(id)) && geo.AreaNear(road, areas[id], reach) {
				*into = append(*into, id)
			}
		})
	}
	areasNear(s.Zones, s.zoneIndex, &s.zonesMet, &near.zones)
	areasNear(s.Parcels, s.parcelIndex, &s.parcelsMet, &near.parcels)
	return near
}
