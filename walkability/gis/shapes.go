package gis

import (
	"slices"

	"github.com/paulmach/orb"
)

// partsOf lists the points, lines and polygons that a shape is made of.
func partsOf(shape orb.Geometry) []orb.Geometry {
	switch shape := shape.(type) {
	case nil:
		return nil
	case orb.MultiPoint:
		return partsOfAll(shape)
	case orb.MultiLineString:
		return partsOfAll(shape)
	case orb.MultiPolygon:
		return partsOfAll(shape)
	case orb.Collection:
		return partsOfAll(shape)
	}
	return []orb.Geometry{shape}
}

func partsOfAll[Shape orb.Geometry](shapes []Shape) (parts []orb.Geometry) {
	for _, shape := range shapes {
		parts = append(parts, partsOf(shape)...)
	}
	return parts
}

// polygonsOf closes rings, and drops those with too few points to hold any area.
func polygonsOf(shape orb.Geometry) (area orb.MultiPolygon) {
	for _, part := range partsOf(shape) {
		polygon, _ := part.(orb.Polygon)
		for i, ring := range polygon {
			if len(ring) > 0 && ring[0] != ring[len(ring)-1] {
				polygon[i] = append(slices.Clip(ring), ring[0])
			}
		}
		if len(polygon) > 0 && len(polygon[0]) >= 4 {
			area = append(area, slices.DeleteFunc(polygon, func(ring orb.Ring) bool { return len(ring) < 4 }))
		}
	}
	return area
}
