package gis

import (
	"errors"
	"regexp"
	"slices"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"
)

// Values of the highway tag that are closed to walkers unless they say otherwise, and that are no way at all.
var (
	forVehicles = []string{"motorway", "motorway_link", "bus_guideway", "busway", "raceway", "escape"}
	notBuilt    = []string{"construction", "proposed", "planned", "abandoned", "disused", "razed", "no"}
)

// tag matches those that GDAL leaves in other_tags.
var tag = regexp.MustCompile(`(?:^|,)"(foot|access|motorroad)"=>"([^"]*)"`)

func (l *layer) readWalkableWays(extract *godal.Dataset) error {
	// A query lets the driver skip the other layers, which it would otherwise hoard until it fails.
	ways, err := extract.ExecuteSQL("SELECT * FROM lines WHERE highway IS NOT NULL", godal.SkipWarnings)
	if err != nil {
		return err
	}
	defer ways.Close()
	if err := l.readFeatures(ways.Layer, need{allFields: true}); err != nil || len(l.shapes) == 0 {
		return err
	}
	highway, noHighway := l.column("highway")
	others, noOthers := l.column("other_tags")
	if err := errors.Join(noHighway, noOthers); err != nil {
		return err
	}
	var kept []orb.Geometry
	for i, row := range l.values {
		tags := map[string]string{}
		for _, match := range tag.FindAllStringSubmatch(row[others], -1) {
			tags[match[1]] = match[2]
		}
		if walkable(row[highway], tags) {
			kept = append(kept, l.shapes[i])
		}
	}
	l.shapes, l.fields, l.values = kept, nil, nil
	return nil
}

func walkable(highway string, tags map[string]string) bool {
	closed := []string{"no", "private"}
	switch {
	case slices.Contains(notBuilt, highway) || slices.Contains(closed, tags["foot"]):
		return false
	case slices.Contains([]string{"yes", "designated", "permissive", "destination"}, tags["foot"]):
		return true
	}
	return !slices.Contains(forVehicles, highway) && !slices.Contains(closed, tags["access"]) && tags["motorroad"] != "yes"
}
