package gis

import (
	"context"
	"fmt"
	"slices"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"

	"elasticd.io/elasticd/walkability/geo"
)

// Allocation makes a land-use layer from parcels and labelled points.
type Allocation struct {
	Parcels, Points, Field string
	// Priority lists the categories, the strongest first. Each may pool labels as A+B.
	Priority []string
	CRS      string
}

// Write gives each parcel the strongest category of the points in it, and drops those with none. Where parcels
// overlap, the stronger has the land. It writes a polygon for each patch of one category, and counts them.
func (a Allocation) Write(ctx context.Context, path string, warn func(string)) (patches int, err error) {
	parcels, err := readLayer(a.Parcels, a.Parcels, needPolygons(""))
	if err != nil {
		return 0, err
	}
	frame, err := frameOf(parcels, a.CRS, 0)
	if err != nil {
		return 0, err
	}
	places, ranks, err := a.rankedPoints(frame, warn)
	if err != nil {
		return 0, err
	}
	index, claimed := geo.IndexOf(places), make([]orb.MultiPolygon, len(a.Priority)+1)
	err = frame.areas(parcels, func(int) bool { return true }, func(_ int, parcel orb.MultiPolygon) {
		best := len(a.Priority)
		index.Search(parcel.Bound(), func(point int32) {
			if ranks[point] < best && planar.MultiPolygonContains(parcel, places[point]) {
				best = ranks[point]
			}
		})
		claimed[best] = append(claimed[best], parcel...)
	})
	if err != nil {
		return 0, err
	}
	land, err := settle(claimed[:len(a.Priority)])
	if err != nil {
		return 0, fmt.Errorf("%s: %w", a.Parcels, err)
	}
	return len(slices.Concat(land...)), WriteLayer(ctx, path, frame.CRS, godal.GTMultiPolygon, []Field{{"category", ""}}, func(yield func(orb.Geometry, []any) bool) {
		for rank, area := range land {
			for _, patch := range area {
				if !yield(patch, []any{a.Priority[rank]}) {
					return
				}
			}
		}
	})
}

func (a Allocation) rankedPoints(frame *Frame, warn func(string)) (places []orb.Point, ranks []int, err error) {
	points, err := frame.readPlaces(a.Points)
	if err != nil {
		return nil, nil, err
	}
	column, err := points.column(a.Field)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", a.Points, err)
	}
	rankOf, err := usesOf(a.Priority, points.labels(column), func(text string) { warn(a.Points + ": " + text) })
	if err != nil {
		return nil, nil, fmt.Errorf("%s, field %s: %w", a.Points, a.Field, err)
	}
	for i, shape := range points.shapes {
		if rank, ranked := rankOf[points.values[i][column]]; ranked {
			for _, place := range placesOf(shape) {
				places, ranks = append(places, place), append(ranks, rank)
			}
		}
	}
	return places, ranks, nil
}

// settle dissolves each claim, and takes from it what the earlier ones have.
func settle(claims []orb.MultiPolygon) (land []orb.MultiPolygon, err error) {
	land = make([]orb.MultiPolygon, len(claims))
	var taken orb.MultiPolygon
	for rank, claim := range claims {
		if len(claim) == 0 {
			continue
		}
		if land[rank], err = dissolved(claim, taken); err != nil {
			return nil, err
		}
		if taken, err = dissolved(slices.Concat(taken, land[rank]), nil); err != nil {
			return nil, err
		}
	}
	return land, nil
}
