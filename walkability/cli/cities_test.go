package cli_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"elasticd.io/elasticd/internal/reference"
)

func TestRealCitiesAgreeWithTheReference(t *testing.T) {
	for city, flags := range map[string]string{
		"laspalmas":   "--roads %[1]s/roads_unsplit_lonlat.geojson --population-field buildings --categories Parkland,Residential,Education,Commercial,Industrial,Civic",
		"portoalegre": "--roads %[1]s/roads.geojson --population-field population --categories Residential,Commercial,Education,Health",
	} {
		t.Run(city, func(t *testing.T) {
			folder := reference.Path(t, "walkability/"+city)
			d := newDesk(t)
			line := fmt.Sprintf("score --population %[1]s/population.geojson --land-use %[1]s/landuse.geojson --land-use-field category --out out.csv "+flags, folder)
			for _, points := range []string{"points.geojson", "points_lonlat.csv"} {
				d.run(line + " --points " + folder + "/" + points)
				d.agrees("out.csv", folder)
			}
		})
	}
}

func (d desk) agrees(path, folder string) {
	if header, _, _ := strings.Cut(d.read(folder+"/expected.csv"), "\n"); !strings.HasPrefix(d.read(path), header+",") {
		d.Errorf("the columns do not start with %s", header)
	}
	got, expected, bounds := d.table(path), d.table(folder+"/expected.csv"), map[string]row{}
	for _, r := range d.table(folder + "/expected_bounds.csv") {
		bounds[r["id"]] = r
	}
	var worstArea, worstMix float64
	for i, want := range expected {
		r, area, limits := got[i], want.number("Area"), bounds[want["id"]]
		if r["id"] != want["id"] || r["status"] != want["status"] {
			d.Fatalf("row %d is %s and %s, want %s and %s", i, r["id"], r["status"], want["id"], want["status"])
		}
		d.near(r, "SnapDistance", want.number("SnapDistance"), 0.01)
		d.near(r, "ReachedLength", want.number("ReachedLength"), 0.01)
		d.near(r, "LandUseMixMeasure", want.number("LandUseMixMeasure"), 0.005)
		d.near(r, "Area", area, map[bool]float64{true: 0.01, false: 0.005}[area < 30_000]*area)
		for _, column := range []string{"Connections", "AverageDensity"} {
			least, most := limits.number(column+"_min"), limits.number(column+"_max")
			d.near(r, column, (least+most)/2, (most-least)/2+1e-8*most)
		}
		if area >= 30_000 {
			worstArea, worstMix = max(worstArea, math.Abs(r.number("Area")/area-1)), max(worstMix, math.Abs(r.number("LandUseMixMeasure")-want.number("LandUseMixMeasure")))
		}
	}
	d.Logf("at worst, the area is %.2f%% off and the mix %.4f", 100*worstArea, worstMix)
}
