package gis

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"path/filepath"
	"strings"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkb"
	"github.com/paulmach/orb/project"

	"elasticd.io/elasticd/internal/atomicfile"
)

// Field is a column of a layer to write. Like is a string, an int or a float64, as its values are.
type Field struct {
	Name string
	Like any
}

// Features each have a shape, which may be nil, and a value or nil for each field. Shapes are changed as they are written.
type Features = iter.Seq2[orb.Geometry, []any]

// Writable is true of a path that WriteLayer knows the format of.
func Writable(path string) bool { return driverOf(path) != "" }

func driverOf(path string) godal.DriverName {
	return map[string]godal.DriverName{".geojson": godal.GeoJSON, ".json": godal.GeoJSON, ".gpkg": godal.GeoPackage}[strings.ToLower(filepath.Ext(path))]
}

// WriteLayer saves lines or polygons atomically: as a GeoPackage in their CRS, or as GeoJSON in longitude and latitude.
func WriteLayer(path, crs string, kind godal.GeometryType, fields []Field, features Features) error {
	if !Writable(path) {
		return fmt.Errorf("%s must end in .geojson or .gpkg", path)
	}
	target := crs
	if driverOf(path) == godal.GeoJSON {
		target = LonLat
	}
	p, err := newProjection(crs, target)
	defer p.close()
	if err != nil {
		return err
	}
	return atomicfile.Write(path, filepath.Dir(path), func(temporary string) error {
		return withSystem(target, func(system *godal.SpatialRef) error {
			dataset, err := godal.CreateVector(driverOf(path), temporary)
			if err != nil {
				return err
			}
			w := writer{dataset: dataset, fields: fields, projection: p}
			return cmp.Or(w.write(path, system, kind, features), dataset.Close(godal.SkipWarnings))
		})
	})
}

type writer struct {
	dataset    *godal.Dataset
	fields     []Field
	projection projection
	layer      godal.Layer
	// handles are the same for every feature.
	handles map[string]godal.Field
}

func (w *writer) write(path string, system *godal.SpatialRef, kind godal.GeometryType, features Features) (err error) {
	var definitions []godal.CreateLayerOption
	for _, field := range w.fields {
		fieldType := map[string]godal.FieldType{"string": godal.FTString, "int": godal.FTInt, "float64": godal.FTReal}[fmt.Sprintf("%T", field.Like)]
		definitions = append(definitions, godal.NewFieldDefinition(field.Name, fieldType))
	}
	if w.layer, err = w.dataset.CreateLayer("features", system, kind, definitions...); err != nil {
		return err
	}
	batched := driverOf(path) == godal.GeoPackage
	if batched {
		err = w.dataset.StartTransaction()
	}
	for shape, values := range features {
		if err = cmp.Or(err, w.add(shape, values)); err != nil {
			return fmt.Errorf("writing %s: %w", path, err)
		}
	}
	if batched {
		return w.dataset.CommitTransaction()
	}
	return nil
}

func (w *writer) add(shape orb.Geometry, values []any) error {
	feature, err := w.layer.NewFeature(nil)
	if err != nil {
		return err
	}
	defer feature.Close()
	if w.handles == nil {
		w.handles = feature.Fields()
	}
	errs := []error{w.setShape(feature, shape)}
	for i, value := range values {
		handle, made := w.handles[w.fields[i].Name]
		if !made {
			return fmt.Errorf("the format has no room for a field called %q", w.fields[i].Name)
		}
		if value != nil {
			errs = append(errs, feature.SetFieldValue(handle, value))
		}
	}
	return errors.Join(append(errs, w.layer.CreateFeature(feature, godal.SkipWarnings))...)
}

func (w *writer) setShape(feature *godal.Feature, shape orb.Geometry) (err error) {
	if shape == nil {
		return nil
	}
	if w.projection.transform != nil {
		const centimetre = 1e7
		shape = project.Geometry(w.projection.apply(shape), func(p orb.Point) orb.Point {
			return orb.Point{math.Round(p[0]*centimetre) / centimetre, math.Round(p[1]*centimetre) / centimetre}
		})
	}
	// Rounding can make the sides of a narrow gap touch.
	if shape.Dimensions() == 2 {
		if shape, err = repaired(shape); err != nil {
			return err
		}
	}
	geometry, err := godal.NewGeometryFromWKB(wkb.MustMarshal(shape), nil)
	if err != nil {
		return err
	}
	defer geometry.Close()
	return feature.SetGeometry(geometry)
}
