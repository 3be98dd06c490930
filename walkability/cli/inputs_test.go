package cli_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestFieldsAreCarriedAsTheyAre(t *testing.T) {
	d := newStreet(t)
	d.layer("origins.geojson",
		`"feature_number":"x","floors":3,"share":0.5,"opens":"08:30:00","seen":"2020-01-02T03:04:05+10:00","lines":["a","b"]`, "POINT(1000 0)",
		`"floors":null,"share":null`, "POINT(1000 0)")
	d.convert("origins.geojson", "origins.gpkg", "-select", "feature_number,floors,share,opens,seen")
	for path, want := range map[string]string{
		"origins.geojson": `0|x|3|0.5|08:30:00|2020-01-02T03:04:05+10:00|[ "a", "b" ] 1||||||`,
		"origins.gpkg":    `1|x|3|0.5|08:30:00|2020-01-02 03:04:05+10| 2||||||`,
	} {
		d.run(scoreTown + "--out out.csv --points " + path)
		var got []string
		for _, r := range d.table("out.csv") {
			got = append(got, strings.Join([]string{r["id"], r["feature_number"], r["floors"], r["share"], r["opens"], r["seen"], r["lines"]}, "|"))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q", path, got)
		}
	}
}

func TestLabelsAreNotMisread(t *testing.T) {
	d := newStreet(t)
	labelled := func(first, second, third string) {
		d.layer("landuse.geojson", `"category":`+first, square(500, 0, 40), `"category":`+second, square(600, 0, 40), `"category":`+third, square(700, 0, 40))
	}
	labelled("1", "2", "null")
	d.run(scoreTown + "--out out.csv")
	d.mentions(d.read("out.csv"), "AverageDensity,LUM_1,LUM_2,LandUse")

	labelled(`"Shops,big"`, `"Café"`, `"C+D"`)
	d.refuses(scoreTown+"--out out.csv --categories Café,Shops,big", `'"Shops,big",Other'`)
	spaced, err := d.tryWith(strings.Fields(scoreTown+"--out out.csv --categories"), `"Shops,big", Café, C+D`)
	if d.must(err); strings.Contains(spaced, "nothing is labelled") {
		t.Error(spaced)
	}
	d.mentions(d.read("out.csv"), `"LUM_Shops,big",LUM_Café,LUM_C_and_D,`)

	d.convert("landuse.geojson", "latin.shp", "-lco", "ENCODING=ISO-8859-1")
	d.must(os.Remove("latin.cpg"))
	d.refuses(scoreTown+"--out out.csv --land-use latin.shp", "latin.shp", "feature 2", ".cpg")
	d.write("latin.cpg", "1252")
	d.run(scoreTown + "--out out.csv --land-use latin.shp")
	d.mentions(d.read("out.csv"), "LUM_Café")
}

func TestWhatIsLeftOutIsTold(t *testing.T) {
	d := newStreet(t)
	d.layer("landuse.geojson", `"category":"A"`, square(500, 0, 40), `"category":"A"`, "POINT(600 0)")
	d.write("points.csv", "x,y\n501000,6500030\nNA,NA\n6500030,501000\n")
	d.mentions(d.run(scoreTown+"--out out.csv"), "1 ok, 1 no_road, 1 no_location", "swapped in 1 of 3 points; the first is point 3",
		"roads.geojson: left out 2 of 3 features for having no lines; the first is feature 2", "landuse.geojson: left out 1 of 2")
	d.layer("roads.geojson", "", "LINESTRING(0 0,2000 0)", "", "LINESTRING(0 -6000000,10 -6000000)")
	d.refuses(scoreTown+"--out out.csv", "the roads reach", "stray")
}

func TestAnOriginThatCrossesItselfStaysInPlace(t *testing.T) {
	d := newStreet(t)
	d.layer("origins.geojson", "", "POLYGON((900 -20,1100 80,1100 -20,900 80.5,900 -20))")
	d.run(scoreTown + "--points origins.geojson --out out.csv")
	d.near(d.table("out.csv")[0], "SnapDistance", 30, 1)
}

func TestBareDegreesAreNotTakenForMetres(t *testing.T) {
	d := newTown(t, 3)
	d.run(scoreTown + "--out want.csv")
	d.convert("roads.geojson", "bare.shp")
	d.must(os.Remove("bare.prj"))
	d.run(scoreTown + "--out got.csv --roads bare.shp --crs EPSG:32755")
	d.alike("got.csv", "want.csv")
}

func TestACityAcrossTheDateLineGetsItsOwnZone(t *testing.T) {
	d := newDesk(t)
	d.write("roads.geojson", `{"type":"LineString","coordinates":[[179.995,-16.8],[-179.995,-16.8]]}`)
	d.write("population.geojson", `{"type":"Feature","properties":{"population":5},"geometry":{"type":"Polygon","coordinates":[[[179.99,-16.81],[179.999,-16.81],[179.999,-16.79],[179.99,-16.81]]]}}`)
	d.write("points.csv", "lon,lat\n179.999,-16.8\n")
	d.mentions(d.run(scoreTown+"--land-use population.geojson --land-use-field population --out out.csv"), "UTM zone 1S", "1 ok")
}

func TestEditedNormsAreChecked(t *testing.T) {
	d := newStreet(t)
	d.write("points.csv", "x,y\n501000,6500030\n501450,6500030\n")
	d.run(scoreTown + "--out out.csv --categories A,B --save-norms norms.json")
	saved, again := d.read("norms.json"), scoreTown+"--out out.csv --categories B,A --norms norms.json"
	d.write("norms.json", "\ufeff"+saved)
	d.run(again)
	for edited, words := range map[string]string{`"deviation": -1`: "connectivity needs", `"deviation": null`: "connectivity needs", `"sd": 1`: "connectivity needs", `"deviation": NaN`: "'N'"} {
		d.write("norms.json", regexp.MustCompile(`"deviation": \S+`).ReplaceAllString(saved, edited))
		d.refuses(again, "norms.json", words)
	}
}

func TestShardsOutputsAreCheckedBeforeAnyWork(t *testing.T) {
	newDesk(t).refuses(scoreTown+"--shard 1/2 --out a.csv --out ../b.csv", "one folder")
}
