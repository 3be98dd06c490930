package cli_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/airbusgeo/godal"
)

// layer is GeoJSON in UTM zone 55 south. Each feature is its properties and its WKT, in metres from a corner of the zone's middle.
func (d desk) layer(path string, features ...string) {
	d.Helper()
	var texts []string
	for i := 0; i < len(features); i += 2 {
		geometry := "null"
		if features[i+1] != "" {
			shifted := regexp.MustCompile(`(-?[\d.]+) (-?[\d.]+)`).ReplaceAllStringFunc(features[i+1], func(pair string) string {
				var x, y float64
				_, _ = fmt.Sscan(pair, &x, &y)
				return fmt.Sprintf("%f %f", 500_000+x, 6_500_000+y)
			})
			shape, err := godal.NewGeometryFromWKT(shifted, nil)
			d.must(err)
			geometry, err = shape.GeoJSON()
			d.must(err)
		}
		texts = append(texts, fmt.Sprintf(`{"type":"Feature","properties":{%s},"geometry":%s}`, features[i], geometry))
	}
	d.write(path, `{"type":"FeatureCollection","crs":{"type":"name","properties":{"name":"EPSG:32755"}},"features":[`+strings.Join(texts, ",")+"]}")
}

func square(x, y, side int) string {
	return fmt.Sprintf("POLYGON((%d %d,%d %[2]d,%[3]d %d,%[1]d %[4]d,%[1]d %[2]d))", x, y, x+side, y+side)
}

func TestLayersAsUsersHaveThem(t *testing.T) {
	d := newTown(t, 12)
	d.mentions(d.run(scoreTown+"--out want.csv"), "working in EPSG:32755", "12 origins: 12 ok")
	for _, c := range [][]string{
		{"roads.shp", "-t_srs", "EPSG:3857"},
		{"feet.gpkg", "-t_srs", "+proj=utm +zone=55 +south +units=us-ft +datum=WGS84"},
		{"heights.gpkg", "-t_srs", "EPSG:28355", "-dim", "XYZM", "-nlt", "MULTICURVE"},
		{"zipped.shp.zip", "-f", "ESRI Shapefile", "-t_srs", "EPSG:32755"},
	} {
		d.convert("roads.geojson", c[0], c[1:]...)
		d.run(scoreTown + "--out got.csv --roads " + c[0])
		d.alike("got.csv", "want.csv")
	}

	d.convert("roads.geojson", "bare.shp", "-t_srs", "EPSG:32755")
	d.must(os.Remove("bare.prj"))
	d.refuses(scoreTown+"--out got.csv --roads bare.shp", "bare.shp", "--crs")
	d.run(scoreTown + "--out got.csv --roads bare.shp --crs EPSG:32755")
	d.alike("got.csv", "want.csv")

	d.convert("roads.geojson", "all.gpkg", "-nln", "streets")
	d.convert("population.geojson", "all.gpkg", "-update", "-nln", "people", "-t_srs", "EPSG:3577")
	d.convert("landuse.geojson", "all.gpkg", "-update", "-nln", "zoning", "-t_srs", "EPSG:3857")
	d.refuses(scoreTown+"--out got.csv --roads all.gpkg --population all.gpkg", "FILE:LAYER", `"people" "zoning"`)
	d.run(scoreTown + "--out got.csv --roads all.gpkg --population all.gpkg:people --population-field POPULATION --land-use all.gpkg:zoning")
	d.alike("got.csv", "want.csv")

	spreadsheet := strings.NewReplacer("id,lon,lat", "ID;Longitude;Latitude", ",", ";", ".", ",", "\n", "\r\n;;\r\n").Replace(d.read("points.csv"))
	d.write("excel.CSV", "\ufeffHomes of 2026;;\r\n"+spreadsheet)
	d.run(scoreTown + "--out got.csv --points excel.CSV")
	d.alike("got.csv", "want.csv")
}

func newStreet(t *testing.T) desk {
	d := newDesk(t)
	d.layer("roads.geojson", "", "MULTILINESTRING((0 0,1000 0),(1000 0,2000 0))", "", "", "", "POINT(5 5)")
	d.layer("population.geojson", `"population":"12.5"`, "POLYGON((900 -50,1100 50,1100 -50,900 50,900 -50))", `"population":null`, square(0, 0, 900))
	d.layer("landuse.geojson", `"category":"A"`, square(500, 0, 40), `"category":"B"`, square(600, 0, 40), `"category":"C+D"`, square(700, 0, 40), `"category":null`, square(800, 0, 40))
	d.write("points.csv", "id,x,y\none,501000,6500030\n")
	return d
}

func TestInvalidPolygonsAndCategories(t *testing.T) {
	d := newStreet(t)
	d.run(scoreTown + "--out out.csv")
	r := d.table("out.csv")[0]
	d.near(r, "AverageDensity", 12.5, 1e-9)
	d.near(r, "ApportionedDensity", 12.5/16.7854, 0.001)
	d.near(r, "LandUseMixMeasure", 1, 1e-4)
	d.near(r, "LUM_C_and_D", 1600, 3)

	d.mentions(d.run(scoreTown+"--out out.csv --categories A+B,Parks"), `nothing is labelled "Parks"`)
	r = d.table("out.csv")[0]
	d.near(r, "LUM_A_and_B", 3200, 5)
	d.near(r, "LandUseMixMeasure", 0, 0)
	d.refuses(scoreTown+"--out out.csv --categories a,B", `no label "a", but there is "A"`)
	d.refuses(scoreTown+"--out out.csv --categories X,Y", `"A" "B" "C+D"`)
	d.refuses(scoreTown+"--out out.csv --categories A,A+B", "twice")
}

func TestEveryOriginKeepsItsRowAndItsTextStaysText(t *testing.T) {
	d := newStreet(t)
	d.layer("origins.geojson",
		`"id":"=1+1","Status":"@x","fid":-5`, "MULTIPOINT((1000 0),(1000 5000))", `"id":"park"`, square(0, -10, 20), `"id":"lost"`, "")
	d.run(scoreTown + "--points origins.geojson --out out.csv --out out.gpkg --out out.geojson")
	var got []string
	for _, r := range d.table("out.csv") {
		got = append(got, strings.Join([]string{r["id"], r["status"], r["SnapDistance"], r["flags"], r["Status_"], r["fid_"]}, "|"))
	}
	if want := "'=1+1_0|ok|0||'@x|-5 '=1+1_1|no_road|||'@x|-5 park|no_population|0|cut_short|| lost|no_location||||"; strings.Join(got, " ") != want {
		t.Errorf("got %q", got)
	}
	for _, path := range []string{"out.gpkg", "out.geojson"} {
		d.convert(path, path+".csv", "-dialect", "OGRSQL", "-sql", "SELECT id, Area FROM "+map[bool]string{true: "features", false: "out"}[path == "out.gpkg"])
		if rows := d.table(path + ".csv"); len(rows) != 4 || rows[0]["id"] != "=1+1_0" || rows[1]["Area"] != "" {
			t.Errorf("%s has %v", path, rows)
		}
	}

	d.write("numbered.geojson", `{"type":"FeatureCollection","features":[{"type":"Feature","id":77,"properties":{},"geometry":{"type":"Point","coordinates":[501000,6500000]}}]}`)
	d.run(scoreTown + "--points numbered.geojson --out out.csv")
	if r := d.table("out.csv")[0]; r["id"] != "77" || r["status"] != "ok" {
		t.Errorf("got %v", r)
	}
}

func TestOutlinesAreValidAndHaveTheirArea(t *testing.T) {
	d := newTown(t, 40)
	d.run(scoreTown + "--out out.gpkg --out out.geojson")
	utm, err := godal.NewSpatialRefFromEPSG(32755)
	d.must(err)
	for _, path := range []string{"out.gpkg", "out.geojson"} {
		dataset, err := godal.Open(path)
		d.must(err)
		for range 40 {
			feature := dataset.Layers()[0].NextFeature()
			outline, want := feature.Geometry(), feature.Fields()["Area"].Float()
			valid := outline.Valid()
			if d.must(outline.Reproject(utm)); !valid || outline.Area() < 0.997*want || outline.Area() > 1.003*want {
				t.Errorf("%s: an outline has %.0f of %.0f square metres, and is valid: %t", path, outline.Area(), want, valid)
			}
		}
		d.must(dataset.Close())
	}
}

func TestOnlyWalkableWaysOfAnExtractCount(t *testing.T) {
	d := newTown(t, 1)
	d.write("points.csv", "lat,lon\n-31.635,147.0\n")
	for tags, walkable := range map[string]bool{
		"highway=footway": true, "highway=motorway": false, "highway=service access=private": false, "highway=track access=no foot=yes": true,
		"highway=primary foot=no": false, "waterway=river": false, "highway=construction": false, "highway=cycleway": true,
	} {
		// The second way leaves the middle of the first.
		d.write("map.osm", `<?xml version="1.0"?><osm version="0.6"><node id="1" lat="-31.635" lon="146.999"/><node id="2" lat="-31.635" lon="147"/>
			<node id="3" lat="-31.635" lon="147.001"/><node id="4" lat="-31.636" lon="147"/>
			<way id="1"><nd ref="1"/><nd ref="2"/><nd ref="3"/><tag k="highway" v="residential"/></way>
			<way id="2"><nd ref="2"/><nd ref="4"/>`+regexp.MustCompile(`(\w+)=(\w+)`).ReplaceAllString(tags, `<tag k="$1" v="$2"/>`)+`</way></osm>`)
		d.run(scoreTown + "--roads map.osm --out out.csv")
		if r := d.table("out.csv")[0]; (r["Connections"] == "1") != walkable || (r.number("ReachedLength") > 250) != walkable {
			t.Errorf("%s: got %v", tags, r)
		}
	}
}

func TestShardsAndSavedNormsGiveTheWholeRunsScores(t *testing.T) {
	d := newTown(t, 10)
	d.run(scoreTown + "--out want.csv --out want.html --save-norms norms.json")
	for i := range 12 {
		d.refuses("merge got.csv", map[bool]string{true: "no parts", false: fmt.Sprintf("--shard %d/12", i+1)}[i == 0])
		d.run(scoreTown + fmt.Sprintf("--out got.csv --out got.html --shard %d/12", i+1))
	}
	d.run("merge got.csv --save-norms merged.json")
	if d.read("got.csv") != d.read("want.csv") || d.read("got.html") != d.read("want.html") || d.read("merged.json") != d.read("norms.json") {
		t.Error("the merged shards differ from the whole run")
	}
	d.run(scoreTown + "--out got.csv --shard 1/2")
	d.run(scoreTown + "--out got.csv --shard 2/2 --buffer 40")
	d.refuses("merge got.csv", "different inputs")

	d.write("two.csv", strings.Join(strings.Split(d.read("points.csv"), "\n")[:3], "\n"))
	if d.run(scoreTown + "--points two.csv --out two-out.csv --norms norms.json"); !strings.HasPrefix(d.read("want.csv"), d.read("two-out.csv")) {
		t.Error("two origins score otherwise against the saved norms")
	}
	d.refuses(scoreTown+"--out out.csv --norms norms.json --distance 400", "Distance:800", "Distance:400")
}

func TestNetDensityAndAllocation(t *testing.T) {
	d := newStreet(t)
	d.layer("parcels.geojson", "", square(1000, 10, 20), "", square(1020, 10, 20), "", square(1030, 10, 20), "", square(1100, 10, 20), "", square(1000, 500, 20))
	d.write("uses.csv", "x,y,use\n501005,6500015,Home\n501025,6500015,Home\n501045,6500015,Shop\n501045,6500016,Home\n501105,6500015,Vacant\n501000,6500500,Home\n")
	d.mentions(d.run("allocate --parcels parcels.geojson --points uses.csv --field use --priority Shop,Home --out landuse.gpkg"), "3 polygons")
	d.run(scoreTown + "--land-use landuse.gpkg --parcels parcels.geojson --addresses uses.csv --out out.csv")
	r := d.table("out.csv")[0]
	d.near(r, "LUM_Shop", 400, 1)
	d.near(r, "LUM_Home", 600, 1)
	d.near(r, "PointsCountResidential", 5, 0)
	d.near(r, "AreaResidentialHA", 0.14, 0.001)
	d.near(r, "NettDensity", 5/0.14, 0.3)
}

func TestBadInputIsNamed(t *testing.T) {
	d := newTown(t, 3)
	d.write("swapped.csv", strings.Replace(d.read("points.csv"), "lon,lat", "lat,lon", 1))
	d.write("elsewhere.csv", "lon,lat\n10,50\n")
	d.write("words.csv", "lon,lat\n147,-31.6\n147,south\n")
	d.write("unnamed.csv", "a,b\n147,-31.6\n")
	d.write("short.geojson", d.read("roads.geojson")[:300_000])
	d.write("flipped.geojson", regexp.MustCompile(`\[([\d.]+),(-[\d.]+)\]`).ReplaceAllString(d.read("roads.geojson"), "[$2,$1]"))
	d.convert("roads.geojson", "short.shp")
	d.must(os.Truncate("short.shp", 50_000))
	d.layer("negative.geojson", `"population":-9999`, square(0, 0, 100))
	d.layer("far.geojson", `"category":"A"`, square(90_000, 0, 100))
	for flags, words := range map[string][]string{
		"--points swapped.csv":            {"swapped in swapped.csv"},
		"--points elsewhere.csv":          {"elsewhere.csv does not overlap roads.geojson"},
		"--points words.csv":              {"words.csv", "line 3", `"south"`},
		"--points unnamed.csv":            {"unnamed.csv", "lon, lat"},
		"--id-field name":                 {`"id" "lon" "lat"`},
		"--roads flipped.geojson":         {"flipped.geojson", "swapped"},
		"--roads short.geojson":           {"short.geojson", "damaged"},
		"--roads short.shp":               {"short.shp", "damaged"},
		"--roads landuse.geojson":         {"landuse.geojson", "no lines"},
		"--roads missing.gpkg":            {"missing.gpkg", "no such file"},
		"--population-field people":       {"population.geojson", `no field "people"; it has "population"`},
		"--population negative.geojson":   {"negative.geojson", "-9999"},
		"--land-use far.geojson":          {"far.geojson does not overlap"},
		"--distance 0.8":                  {"metres"},
		"--crs nonsense":                  {"not a CRS"},
		"--parcels landuse.geojson":       {"--addresses"},
		"--out points.csv":                {"also an input"},
		"--out scores.xlsx":               {".csv, .geojson"},
		"--norms points.csv":              {"--save-norms"},
		"--save-norms n.json --shard 1/2": {"merge"},
	} {
		d.refuses(scoreTown+"--out out.csv "+flags, words...)
	}
	if _, err := os.Stat("out.csv"); err == nil {
		t.Error("a refused run wrote its output")
	}
}
