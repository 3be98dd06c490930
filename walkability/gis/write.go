package gis

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"path/filepath"
	"slices"
	"strings"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkb"

	"elasticd.io/elasticd/internal/atomicfile"
)

// Field is a column of a layer to write. Like is "", 0 or 0.0, for values that are strings, ints or float64s.
type Field struct {
	Name string
	Like any
}

// Features each have a shape, which may be nil, and a value or nil for each field. Shapes are changed as they are written.
type Features = iter.Seq2[orb.Geometry, []any]

// Writable is true of a path that WriteLayer knows the format of.
func Writable(path string) bool {
	return slices.Contains([]string{".geojson", ".json", ".gpkg"}, strings.ToLower(filepath.Ext(path)))
}

// WriteLayer saves lines or polygons atomically: as a GeoPackage in their CRS, or as GeoJSON in longitude and latitude.
func WriteLayer(ctx context.Context, path, crs string, kind godal.GeometryType, fields []Field, features Features) error {
	if !Writable(path) {
		return fmt.Errorf("%s must end in .geojson or .gpkg", path)
	}
	untilDone := func(yield func(orb.Geometry, []any) bool) {
		features(func(shape orb.Geometry, values []any) bool { return ctx.Err() == nil && yield(shape, values) })
	}
	if !strings.EqualFold(filepath.Ext(path), ".gpkg") {
		return atomicfile.Stream(path, func(w io.Writer) error { return cmp.Or(writeGeoJSON(w, crs, fields, untilDone), context.Cause(ctx)) })
	}
	return atomicfile.Write(path, filepath.Dir(path), func(temporary string) error {
		return withSystem(crs, func(system *godal.SpatialRef) error {
			dataset, err := godal.CreateVector(godal.GeoPackage, temporary)
			if err != nil {
				return err
			}
			w := writer{dataset: dataset, fields: fields}
			if err := cmp.Or(w.write(system, kind, untilDone), dataset.Close(godal.SkipWarnings), context.Cause(ctx)); err != nil {
				return fmt.Errorf("writing %s: %w", path, err)
			}
			return nil
		})
	})
}

type writer struct {
	dataset *godal.Dataset
	fields  []Field
	layer   godal.Layer
	// handles are the same for every feature.
	handles map[string]godal.Field
}

func (w *writer) write(system *godal.SpatialRef, kind godal.GeometryType, features Features) (err error) {
	var definitions []godal.CreateLayerOption
	for _, field := range w.fields {
		fieldType := map[any]godal.FieldType{"": godal.FTString, 0: godal.FTInt, 0.0: godal.FTReal}[field.Like]
		definitions = append(definitions, godal.NewFieldDefinition(field.Name, fieldType))
	}
	if w.layer, err = w.dataset.CreateLayer("features", system, kind, definitions...); err != nil {
		return err
	}
	if err := w.dataset.StartTransaction(); err != nil {
		return err
	}
	for shape, values := range features {
		if err := w.add(shape, values); err != nil {
			return err
		}
	}
	return w.dataset.CommitTransaction()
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
	errs := []error{setShape(feature, shape)}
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

// mended repairs a polygon: rounding can make the sides of a narrow gap touch.
func mended(shape orb.Geometry) (orb.Geometry, error) {
	if shape.Dimensions() < 2 {
		return shape, nil
	}
	return repaired(shape)
}

func setShape(feature *godal.Feature, shape orb.Geometry) (err error) {
	if shape == nil {
		return nil
	}
	if shape, err = mended(shape); err != nil {
		return err
	}
	geometry, err := godal.NewGeometryFromWKB(wkb.MustMarshal(shape), nil)
	if err != nil {
		return err
	}
	defer geometry.Close()
	return feature.SetGeometry(geometry)
}
