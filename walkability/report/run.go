// Package report writes the results of a run as a table, a layer or a map.
package report

import (
	"cmp"
	"context"
	"encoding/csv"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"

	"elasticd.io/elasticd/internal/atomicfile"
	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/geo"
	"elasticd.io/elasticd/walkability/gis"
)

// Run is all that a report needs.
type Run struct {
	walkability.Method
	// CRS is WKT.
	CRS        string
	NetDensity bool
	Origins    walkability.Origins
	Results    []walkability.Result
	// Streets are the map's backdrop.
	Streets geo.Packed
}

// NewRun leaves out the streets.
func NewRun(city *walkability.City, origins walkability.Origins, results []walkability.Result) *Run {
	return &Run{Method: city.Method, CRS: city.CRS, NetDensity: len(city.Parcels) > 0, Origins: origins, Results: results}
}

// Needs says what a report at this path needs beside the measures.
func Needs(path string) (outlines, streets bool, err error) {
	switch extension := strings.ToLower(filepath.Ext(path)); {
	case extension == ".csv":
		return false, false, nil
	case extension == ".html" || extension == ".htm":
		return true, true, nil
	case gis.Writable(path):
		return true, false, nil
	}
	return false, false, fmt.Errorf("%s must end in .csv, .geojson, .gpkg or .html", path)
}

// Write saves a report atomically, in the format that its name ends in.
func (r *Run) Write(ctx context.Context, path string, norms walkability.Norms) error {
	switch outlines, streets, err := Needs(path); {
	case err != nil:
		return err
	case streets:
		return atomicfile.Stream(path, func(w io.Writer) error { return r.writeMap(ctx, w, r.columns(norms)) })
	case outlines:
		return r.writeLayer(ctx, path, r.columns(norms))
	}
	return atomicfile.Stream(path, func(w io.Writer) error { return cmp.Or(r.writeCSV(w, r.columns(norms)), context.Cause(ctx)) })
}

func (r *Run) writeCSV(w io.Writer, columns columns) error {
	records, record := csv.NewWriter(w), make([]string, len(columns))
	for i, c := range columns {
		record[i] = inert(c.Name)
	}
	_ = records.Write(record) // Error reports any failure.
	for origin := range r.Results {
		for i, value := range columns.row(origin) {
			switch value := value.(type) {
			case string:
				record[i] = inert(value)
			case int:
				record[i] = strconv.Itoa(value)
			case float64:
				record[i] = strconv.FormatFloat(value, 'g', 10, 64)
			default:
				record[i] = ""
			}
		}
		_ = records.Write(record)
	}
	records.Flush()
	return records.Error()
}

// inert keeps a spreadsheet from taking text for a formula.
func inert(text string) string {
	if trimmed := strings.TrimLeft(text, " \t\r\n"); trimmed == "" || !strings.ContainsAny(trimmed[:1], "=+-@") {
		return text
	}
	if _, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil {
		return text
	}
	return "'" + text
}

func (r *Run) writeLayer(ctx context.Context, path string, columns columns) error {
	var fields []gis.Field
	for _, c := range columns {
		fields = append(fields, c.Field)
	}
	return gis.WriteLayer(ctx, path, r.CRS, godal.GTMultiPolygon, fields, func(yield func(orb.Geometry, []any) bool) {
		for i := range r.Results {
			var outline orb.Geometry
			if r.Results[i].Walked() {
				outline = r.Results[i].Outline.Rings()
			}
			if !yield(outline, columns.row(i)) {
				return
			}
		}
	})
}

// Summary counts the origins by status and flag.
func (r *Run) Summary() string {
	counts := map[string]int{}
	for i := range r.Results {
		counts[string(r.Results[i].Status)]++
		for _, flag := range flagsOf(&r.Results[i]) {
			counts[flag]++
		}
	}
	text := fmt.Sprintf("%d origins: %d ok", len(r.Results), counts[string(walkability.OK)])
	for _, name := range []string{string(walkability.NoPopulation), string(walkability.NoRoad), string(walkability.NoLocation), stranded, cutShort} {
		if counts[name] > 0 {
			text += fmt.Sprintf(", %d %s", counts[name], name)
		}
	}
	return text
}
