package gis

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"

	"elasticd.io/elasticd/internal/table"
	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/geo"
)

var pointTable = table.Format{
	Columns: []table.Column{
		{"lon", "longitude", "long", "lng", "stop_lon", "x", "easting"},
		{"lat", "latitude", "stop_lat", "y", "northing"},
	},
	MaxRows: 10_000_000, MaxBytes: 1 << 30,
}

// ReadOrigins takes a layer, or a CSV file with coordinates. With no idField, ids come from a field called id, or
// else are numbers.
func (f *Frame) ReadOrigins(source, idField string, warn func(string)) (walkability.Origins, error) {
	l, err := f.readPlaces(source)
	if err != nil {
		return walkability.Origins{}, err
	}
	if len(l.swapped) > 0 {
		warn(fmt.Sprintf("%s: latitude and longitude seem swapped in %d of %d points; the first is point %d", l.name, len(l.swapped), len(l.shapes), l.swapped[0]+1))
	}
	return l.origins(idField)
}

func (f *Frame) readPlaces(source string) (l *layer, err error) {
	if slices.Contains([]string{".csv", ".tsv", ".txt"}, filepath.Ext(strings.TrimSuffix(strings.ToLower(source), ".gz"))) {
		l, err = readTable(source, source, pointTable)
	} else {
		l, err = readLayer(source, source, needPlaces)
	}
	if err != nil {
		return nil, err
	}
	return l, f.place(l)
}

func readTable(path, name string, format table.Format) (*layer, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, errors.Unwrap(err))
	}
	defer file.Close()
	l := &layer{name: name}
	err = format.Read(file, l.addRow)
	if err == nil && !slices.ContainsFunc(l.shapes, needPlaces.metBy) {
		err = errors.New("there are no points below the header")
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return l, nil
}

func (l *layer) addRow(r *table.Row) error {
	if l.fields == nil {
		l.fields = append(slices.Clone(r.Header), featureID)
	}
	row := make([]string, len(l.fields))
	copy(row[:len(r.Header)], r.Fields)
	row[len(r.Header)] = strconv.Itoa(len(l.shapes) + 1)
	if !utf8.ValidString(strings.Join(row, "")) || len(l.shapes) == 0 && !utf8.ValidString(strings.Join(r.Header, "")) {
		return errors.New("the text is not UTF-8; save the file as CSV UTF-8")
	}
	var shape orb.Geometry
	if !blank(r.Field("lon")) || !blank(r.Field("lat")) {
		most, unit := 1e8, "degrees or map units"
		if strings.Contains(r.Heading("lat"), "lat") {
			// Both may be this large, so that a swap is told as such.
			most, unit, l.crs = 360, "degrees", LonLat
		}
		x, errX := r.Number("lon", -most, most, unit)
		y, errY := r.Number("lat", -most, most, unit)
		if err := cmp.Or(errX, errY); err != nil {
			return err
		}
		shape = orb.Point{x, y}
	}
	l.shapes, l.values = append(l.shapes, shape), append(l.values, row)
	return nil
}

// placesOf gives each point of a shape, and the centroid of each of its polygons.
func placesOf(shape orb.Geometry) (places []orb.Point) {
	for _, part := range partsOf(shape) {
		// The lobes of a ring that crosses itself would cancel, and throw the centroid far off.
		if area, err := repaired(part); err == nil && len(area) > 0 {
			part = area
		}
		if centre, _ := planar.CentroidArea(part); needPlaces.metBy(part) && !part.Bound().IsEmpty() && geo.Somewhere(centre) {
			places = append(places, centre)
		}
	}
	return places
}

func (l *layer) origins(idField string) (origins walkability.Origins, err error) {
	id, err := l.column(cmp.Or(idField, "id"))
	if err != nil && idField != "" {
		return origins, fmt.Errorf("%s: %w", l.name, err)
	}
	number := slices.Index(l.fields, featureID)
	if err != nil {
		id = number
	}
	carried := func(row []string) (values []string) {
		for i, value := range row {
			if i != id && i != number && l.fields[i] != "" {
				values = append(values, value)
			}
		}
		return values
	}
	origins.Fields = carried(l.fields)
	for i, shape := range l.shapes {
		origin, places := walkability.Origin{ID: l.values[i][id], At: geo.Nowhere, Attributes: carried(l.values[i])}, placesOf(shape)
		if len(places) == 0 {
			origins.List = append(origins.List, origin)
		}
		for member, place := range places {
			if _, several := shape.(orb.MultiPoint); several || len(places) > 1 {
				origin.ID = fmt.Sprint(l.values[i][id], "_", member)
			}
			origin.At = place
			origins.List = append(origins.List, origin)
		}
	}
	return origins, nil
}
