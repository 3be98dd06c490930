package report

import (
	"cmp"
	"context"
	_ "embed"
	"html/template"
	"io"
	"math"
	"slices"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/simplify"

	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/geo"
)

// mapTolerance, in metres, is as fine as a screen needs.
const mapTolerance = 1

var (
	//go:embed map.html
	mapPage string
	//go:embed map.js
	mapScript string
	//go:embed map.css
	mapStyle string

	mapTemplate = template.Must(template.New("map").Parse(mapPage))
)

// StreetsNear packs the roads that are in sight of any origin.
func StreetsNear(city *walkability.City, origins []walkability.Origin) geo.Packed {
	side := 2 * (city.Distance + city.Buffer)
	squareOf := func(p orb.Point) [2]int { return [2]int{int(math.Floor(p[0] / side)), int(math.Floor(p[1] / side))} }
	near := map[[2]int]bool{}
	for _, origin := range origins {
		for i := range 25 {
			near[squareOf(orb.Point{origin.At[0] + side*float64(i%5-2), origin.At[1] + side*float64(i/5-2)})] = true
		}
	}
	var streets []orb.LineString
	for _, road := range city.Roads {
		if slices.ContainsFunc(road, func(p orb.Point) bool { return near[squareOf(p)] }) {
			streets = append(streets, simplify.DouglasPeucker(mapTolerance).LineString(road.Clone()))
		}
	}
	return geo.Pack(streets)
}

type mapOrigin struct {
	At      *orb.Point `json:"at"`
	Values  []any      `json:"values"`
	Outline geo.Packed `json:"outline"`
}

func (r *Run) writeMap(ctx context.Context, w io.Writer, columns columns) error {
	var names []string
	for _, c := range columns {
		names = append(names, c.Name)
	}
	// One at a time, since all the outlines as JSON would take many times the memory of the run.
	origins := func(yield func(int, mapOrigin) bool) {
		for i := range r.Results {
			origin := mapOrigin{Values: columns.row(i), Outline: geo.Pack(simplify.DouglasPeucker(mapTolerance).Polygon(r.Results[i].Outline.Rings()))}
			if at := r.Origins.List[i].At; geo.Somewhere(at) {
				origin.At = &at
			}
			if ctx.Err() != nil || !yield(i, origin) {
				return
			}
		}
	}
	return cmp.Or(mapTemplate.Execute(w, map[string]any{
		"Run": r, "Script": template.JS(mapScript), "Style": template.CSS(mapStyle), "Columns": names, "Origins": origins, "Reach": r.Distance + r.Buffer,
	}), context.Cause(ctx))
}
