// Package walkability computes AURIN's walkability index: for each origin, the streets within a walk, and how well
// connected, how dense and how mixed the land along them is. It works in metres, and reads no files.
package walkability

import (
	"fmt"
	"math"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"

	"elasticd.io/elasticd/walkability/geo"
	"elasticd.io/elasticd/walkability/network"
	"elasticd.io/elasticd/walkability/scan"
)

// Method is what must be equal for two runs to be compared.
type Method struct {
	// Distance is the walk, and Buffer how far to each side of it a neighbourhood reaches.
	Distance float64 `json:"distance"`
	Buffer   float64 `json:"buffer"`
	// EndsOnly joins roads only at their ends, as AURIN does.
	EndsOnly bool `json:"endsOnly"`
	// Categories are those of land use. Their number scales the mix.
	Categories []string `json:"categories"`
}

// Check refuses distances that no walk has.
func (m Method) Check() error {
	const longestWalk, widestBuffer = 20_000, 1000
	if !(m.Distance >= 10 && m.Distance <= longestWalk && m.Buffer >= 1 && m.Buffer <= widestBuffer) {
		return fmt.Errorf("--distance is from 10 to %d metres, and --buffer from 1 to %d", longestWalk, widestBuffer)
	}
	return nil
}

// City is all that origins are scored against. Its areas are valid.
type City struct {
	Method
	// CRS is WKT.
	CRS   string
	Roads []orb.LineString
	// Zones have Counts of people or dwellings, none of them 0.
	Zones  []orb.MultiPolygon
	Counts []float64
	// Plots have Uses, each a place in Categories.
	Plots []orb.MultiPolygon
	Uses  []int
	// Parcels and residential Addresses, if any, give the net density.
	Parcels   []orb.MultiPolygon
	Addresses []orb.Point
}

// Index is a city made ready for scoring. It is safe to share.
type Index struct {
	*City
	network       *network.Network
	intersections []orb.Point
	// densities are the zones' counts for each hectare.
	densities []float64
	centre    orb.Point

	intersectionIndex, zoneIndex, plotIndex, parcelIndex, addressIndex *geo.Index
}

const hectare, squareKilometre = 1e4, 1e6

// NewIndex builds the graph and the spatial indexes.
func NewIndex(city *City) (*Index, error) {
	roads := boundOf(city.Roads)
	x := &Index{City: city, network: network.New(city.Roads, city.EndsOnly), centre: roads.Center()}
	for i, bound := range []orb.Bound{roads, boundOf(city.Zones), boundOf(city.Plots), boundOf(city.Parcels)} {
		if far := max(planar.Distance(bound.Min, x.centre), planar.Distance(bound.Max, x.centre)); !bound.IsZero() && far > scan.Widest/2 {
			return nil, fmt.Errorf("the %s reach %.0f km from the middle of the roads: remove any stray feature, and cut them to one region",
				[]string{"roads", "population polygons", "land-use polygons", "parcels"}[i], far/1000)
		}
	}
	for i, zone := range city.Zones {
		x.densities = append(x.densities, city.Counts[i]/(math.Abs(planar.Area(zone))/hectare))
	}
	x.intersections = x.network.Intersections()
	x.intersectionIndex, x.addressIndex = geo.IndexOf(x.intersections), geo.IndexOf(city.Addresses)
	x.zoneIndex, x.plotIndex, x.parcelIndex = geo.IndexOf(city.Zones), geo.IndexOf(city.Plots), geo.IndexOf(city.Parcels)
	return x, nil
}

// boundOf is zero for no shapes.
func boundOf[Shape interface{ Bound() orb.Bound }](shapes []Shape) (bound orb.Bound) {
	for i, shape := range shapes {
		if i == 0 {
			bound = shape.Bound()
		}
		bound = bound.Union(shape.Bound())
	}
	return bound
}
