package gis

import (
	"encoding/json"
	"io"
	"math"
	"strconv"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/project"
)

// stepsPerDegree round coordinates to about a centimetre.
const stepsPerDegree = 1e7

// writeGeoJSON follows RFC 7946. GDAL's writer would take longer than all the scoring.
func writeGeoJSON(w io.Writer, crs string, fields []Field, features Features) error {
	p, err := newProjection(crs, LonLat)
	defer p.close()
	if err != nil {
		return err
	}
	text, separator := []byte(`{"type":"FeatureCollection","features":[`), "\n"
	for shape, values := range features {
		text = append(append(text, separator...), `{"type":"Feature","properties":{`...)
		for i, value := range values {
			// Values are text, finite numbers or nil.
			pair, _ := json.Marshal(map[string]any{fields[i].Name: value})
			if text = append(text, pair[1:len(pair)-1]...); i < len(values)-1 {
				text = append(text, ',')
			}
		}
		if text, err = appendShape(append(text, `},"geometry":`...), p.apply(shape)); err != nil {
			return err
		}
		if _, err := w.Write(append(text, '}')); err != nil {
			return err
		}
		text, separator = text[:0], ",\n"
	}
	_, err = w.Write(append(text, "\n]}\n"...))
	return err
}

func appendShape(text []byte, shape orb.Geometry) ([]byte, error) {
	if shape == nil {
		return append(text, "null"...), nil
	}
	shape, err := mended(project.Geometry(shape, func(p orb.Point) orb.Point {
		return orb.Point{math.Round(p[0]*stepsPerDegree) / stepsPerDegree, math.Round(p[1]*stepsPerDegree) / stepsPerDegree}
	}))
	if err != nil {
		return nil, err
	}
	text = append(text, `{"type":"`+shape.GeoJSONType()+`","coordinates":`...)
	if line, ok := shape.(orb.LineString); ok {
		return append(appendList(text, line, appendPoint), '}'), nil
	}
	return append(appendList(text, shape.(orb.MultiPolygon), appendPolygon), '}'), nil
}

func appendPolygon(text []byte, polygon orb.Polygon) []byte {
	for i, ring := range polygon {
		if ring.Orientation() == orb.CCW != (i == 0) {
			ring.Reverse()
		}
	}
	return appendList(text, polygon, func(text []byte, ring orb.Ring) []byte { return appendList(text, ring, appendPoint) })
}

func appendPoint(text []byte, p orb.Point) []byte {
	text = strconv.AppendFloat(append(text, '['), p[0], 'f', -1, 64)
	return append(strconv.AppendFloat(append(text, ','), p[1], 'f', -1, 64), ']')
}

func appendList[T any](text []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	text = append(text, '[')
	for i, item := range items {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendItem(text, item)
	}
	return append(text, ']')
}
