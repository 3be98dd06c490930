package walkability

import (
	"math"

	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability/geo"
)

// Status says how far an origin could be scored.
type Status string

// Only an origin that is OK has z-scores.
const (
	OK           Status = "ok"
	NoPopulation Status = "no_population"
	NoRoad       Status = "no_road"
	NoLocation   Status = "no_location"
)

// Origin is a place to score.
type Origin struct {
	ID string
	At orb.Point
	// Attributes are carried to the output.
	Attributes []string
}

// Origins have a value for each of Fields.
type Origins struct {
	Fields []string
	List   []Origin
}

// Result has an origin's measures, in metres and square metres.
type Result struct {
	Status             Status
	Stranded, CutShort bool

	SnapDistance, ReachedLength, Area float64
	Connections, DensityZones         int
	// Densities are for each hectare.
	AverageDensity, ApportionedDensity float64
	// LandUse has the area of each category.
	LandUse []float64

	ResidentialArea float64
	Addresses       int
	Outline         geo.Packed
}

// Walked is true if the origin has a neighbourhood.
func (r *Result) Walked() bool { return r.Status == OK || r.Status == NoPopulation }

// Connectivity is in intersections for each square kilometre.
func (r *Result) Connectivity() float64 { return float64(r.Connections) / (r.Area / squareKilometre) }

// Mix is the entropy of land use, from 0 to 1 for equal areas of every category that was asked for.
func (r *Result) Mix() float64 {
	entropy, total := 0.0, sum(r.LandUse)
	for _, area := range r.LandUse {
		if share := area / total; area > 0 && share < 1 {
			entropy -= share * math.Log(share) / math.Log(float64(len(r.LandUse)))
		}
	}
	return entropy
}

// ResidentialHectares is the area of the parcels that have an address.
func (r *Result) ResidentialHectares() float64 { return r.ResidentialArea / hectare }

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}
