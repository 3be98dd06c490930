package cli_test

import (
	"bytes"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/airbusgeo/godal"

	"elasticd.io/elasticd/walkability/cli"
)

// Later flags replace these.
const (
	townFlags = "--roads roads.geojson --population population.geojson --population-field population --land-use landuse.geojson --land-use-field category "
	scoreTown = "score " + townFlags + "--points points.csv "
)

// desk is a test that works in a folder of its own.
type desk struct{ *testing.T }

func newDesk(t *testing.T) desk {
	t.Chdir(t.TempDir())
	return desk{t}
}

func newTown(t *testing.T, points int) desk {
	d := newDesk(t)
	d.run(fmt.Sprint("sample . --points ", points))
	return d
}

func (d desk) try(line string) (string, error) { return d.tryWith(strings.Fields(line)) }

func (d desk) tryWith(args []string, more ...string) (string, error) {
	var out bytes.Buffer
	cmd := cli.New()
	cmd.SetArgs(append(args, more...))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(d.Context())
	return out.String(), err
}

func (d desk) run(line string) string {
	d.Helper()
	out, err := d.try(line)
	d.must(err)
	return out
}

func (d desk) refuses(line string, words ...string) {
	d.Helper()
	_, err := d.try(line)
	d.mentions(fmt.Sprint(err), words...)
}

func (d desk) mentions(text string, words ...string) {
	d.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			d.Errorf("got %.500q, want %q in it", text, word)
		}
	}
}

func (d desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d desk) read(path string) string {
	d.Helper()
	text, err := os.ReadFile(path)
	d.must(err)
	return string(text)
}

func (d desk) write(path, text string) {
	d.Helper()
	d.must(os.WriteFile(path, []byte(text), 0o600))
}

// convert runs ogr2ogr.
func (d desk) convert(from, to string, switches ...string) {
	d.Helper()
	godal.RegisterAll()
	source, err := godal.Open(from, godal.VectorOnly())
	d.must(err)
	defer source.Close()
	copied, err := source.VectorTranslate(to, switches, godal.SkipWarnings)
	d.must(err)
	d.must(copied.Close())
}

type row map[string]string

// number is NaN for an empty cell.
func (r row) number(column string) float64 {
	value, err := strconv.ParseFloat(r[column], 64)
	if err != nil {
		return math.NaN()
	}
	return value
}

func (d desk) table(path string) (rows []row) {
	d.Helper()
	records, err := csv.NewReader(strings.NewReader(d.read(path))).ReadAll()
	d.must(err)
	for _, record := range records[1:] {
		r := row{}
		for i, value := range record {
			r[records[0][i]] = value
		}
		rows = append(rows, r)
	}
	return rows
}

func (d desk) near(r row, column string, want, tolerance float64) {
	d.Helper()
	if got := r.number(column); math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > tolerance {
		d.Errorf("%s of %s is %v, want %v within %.3g", column, r["id"], got, want, tolerance)
	}
}

// alike allows for scan lines that fall elsewhere, and for things on an outline.
func (d desk) alike(path, wantPath string) {
	d.Helper()
	got, want := d.table(path), d.table(wantPath)
	if len(got) != len(want) {
		d.Fatalf("%s has %d rows, want %d", path, len(got), len(want))
	}
	for i, w := range want {
		d.near(got[i], "ReachedLength", w.number("ReachedLength"), 0.001*w.number("ReachedLength"))
		d.near(got[i], "Area", w.number("Area"), 0.002*w.number("Area"))
		d.near(got[i], "Connections", w.number("Connections"), 1)
		d.near(got[i], "LandUseMixMeasure", w.number("LandUseMixMeasure"), 0.002)
		d.near(got[i], "ApportionedDensity", w.number("ApportionedDensity"), 0.003*w.number("ApportionedDensity"))
	}
}
