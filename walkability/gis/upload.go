package gis

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"

	"elasticd.io/elasticd/walkability"
)

const uploadName = "the upload"

// plainGeoJSON is all of an upload that GDAL gets to see. It would follow a link in any crs member.
type plainGeoJSON struct {
	Type string `json:"type"`
	CRS  *struct {
		Type       string `json:"type"`
		Properties struct {
			Name string `json:"name"`
		} `json:"properties"`
	} `json:"crs,omitempty"`
	Features []struct {
		Type       string          `json:"type"`
		ID         json.RawMessage `json:"id,omitempty"`
		Properties json.RawMessage `json:"properties"`
		Geometry   *struct {
			Type        string          `json:"type"`
			Coordinates json.RawMessage `json:"coordinates"`
		} `json:"geometry"`
	} `json:"features"`
}

var crsCode = regexp.MustCompile(`^(EPSG:\d+|urn:ogc:def:crs:(EPSG|OGC):[\d.]*:\w+)$`)

// ReadUpload reads origins from a stranger's CSV or GeoJSON file, which it may overwrite.
func (f *Frame) ReadUpload(path string, mostPoints, mostBytes int) (origins walkability.Origins, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return origins, err
	}
	var l *layer
	if text = bytes.TrimLeft(text, "\ufeff \t\r\n"); bytes.HasPrefix(text, []byte("{")) {
		l, err = readPlainGeoJSON(path, text, mostPoints)
	} else {
		format := pointTable
		format.MaxRows, format.MaxBytes = mostPoints, mostBytes
		l, err = readTable(path, uploadName, format)
	}
	if err != nil {
		return origins, err
	}
	// The names of the operator's files are not for strangers.
	public := *f
	public.first = "the city's roads"
	if err := public.place(l); err != nil {
		return origins, err
	}
	if origins, err = l.origins(""); len(origins.List) > mostPoints {
		err = fmt.Errorf("%s has more than %d points; split it", uploadName, mostPoints)
	}
	return origins, err
}

func readPlainGeoJSON(path string, text []byte, mostPoints int) (*layer, error) {
	const mostFields = 500
	var plain plainGeoJSON
	switch err := json.Unmarshal(text, &plain); {
	case err != nil:
		return nil, fmt.Errorf("%s is not valid GeoJSON: %w", uploadName, err)
	case plain.Type != "FeatureCollection" || len(plain.Features) > mostPoints:
		return nil, fmt.Errorf("%s must be a FeatureCollection of up to %d points", uploadName, mostPoints)
	case plain.CRS != nil && (plain.CRS.Type != "name" || !crsCode.MatchString(plain.CRS.Properties.Name)):
		return nil, fmt.Errorf("the crs of %s must be a name such as EPSG:28355", uploadName)
	}
	// Every feature gets every field, so a few of their own each would multiply.
	fields := map[string]json.RawMessage{}
	for _, feature := range plain.Features {
		if _ = json.Unmarshal(feature.Properties, &fields); len(fields) > mostFields {
			return nil, fmt.Errorf("%s has more than %d different properties; keep those that you need", uploadName, mostFields)
		}
	}
	text, err := json.Marshal(plain)
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(path, text, 0o600); err != nil {
		return nil, err
	}
	return readLayer(path, uploadName, needPlaces, "GeoJSON")
}
