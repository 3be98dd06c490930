// Package gis reads and writes the layers of a city through GDAL, and brings them to one metric CRS.
package gis

/*
#cgo pkg-config: gdal
#include <stdlib.h>
#include <cpl_error.h>
#include <ogr_api.h>

static void be_quiet(void) { CPLSetErrorHandler(CPLQuietErrorHandler); }

static OGRGeometryH make_valid(OGRGeometryH g) {
	const char *options[] = {"METHOD=STRUCTURE", "KEEP_COLLAPSED=NO", NULL};
	return OGR_G_MakeValidEx(g, (char **)options);
}
*/
import "C"

import (
	"errors"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"
	"github.com/paulmach/orb/encoding/wkb"
)

// This file has the few calls that godal lacks.

var start = sync.OnceFunc(func() {
	godal.RegisterAll()
	C.be_quiet()
})

// nextFeature tells a damaged file from its end.
func nextFeature(layer godal.Layer) (*godal.Feature, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	C.CPLErrorReset()
	feature := layer.NextFeature()
	if C.CPLGetLastErrorType() < C.CE_Failure {
		return feature, nil
	}
	err := errors.New(C.GoString(C.CPLGetLastErrorMsg()))
	if feature != nil {
		feature.Close()
	}
	return nil, err
}

// textsOf has each field by name, and "" for a null. Godal's Fields gives 0 for a null number.
func textsOf(feature *godal.Feature) map[string]string {
	handle := *(*C.OGRFeatureH)(unsafe.Pointer(feature)) // That is all that a feature holds.
	texts := map[string]string{}
	for i := range C.OGR_F_GetFieldCount(handle) {
		field, text := C.OGR_F_GetFieldDefnRef(handle, i), ""
		switch kind := C.OGR_Fld_GetType(field); {
		case C.OGR_F_IsFieldSetAndNotNull(handle, i) == 0:
		case kind == C.OFTReal:
			text = strconv.FormatFloat(float64(C.OGR_F_GetFieldAsDouble(handle, i)), 'f', -1, 64)
		case kind == C.OFTDate || kind == C.OFTDateTime:
			text = strings.ReplaceAll(C.GoString(C.OGR_F_GetFieldAsString(handle, i)), "/", "-")
		default:
			text = C.GoString(C.OGR_F_GetFieldAsString(handle, i))
		}
		texts[C.GoString(C.OGR_Fld_GetNameRef(field))] = text
	}
	return texts
}

var errGeometry = errors.New("GDAL cannot work with one of its shapes: repair the layer with ogr2ogr -makevalid")

// withGeometry calls change on a shape. That gives a new shape, or the same to leave it be.
func withGeometry(encoded []byte, change func(C.OGRGeometryH) C.OGRGeometryH) (_ orb.Geometry, changed bool, _ error) {
	var before C.OGRGeometryH
	if C.OGR_G_CreateFromWkb(unsafe.Pointer(&encoded[0]), nil, &before, C.int(len(encoded))) != C.OGRERR_NONE { //nolint:gocritic // It sees the check that cgo adds.
		return nil, false, errGeometry
	}
	defer C.OGR_G_DestroyGeometry(before)
	after := change(before)
	if after == before {
		return nil, false, nil
	}
	if after == nil {
		return nil, false, errGeometry
	}
	defer C.OGR_G_DestroyGeometry(after)
	C.OGR_G_FlattenTo2D(after)
	result := make([]byte, C.OGR_G_WkbSize(after))
	C.OGR_G_ExportToWkb(after, C.wkbNDR, (*C.uchar)(&result[0]))
	shape, err := wkb.Unmarshal(result)
	return shape, true, err
}

// decode drops heights and measures, and turns curves into lines.
func decode(geometry *godal.Geometry) (orb.Geometry, error) {
	if geometry.Empty() {
		return nil, nil
	}
	encoded, err := geometry.WKB(godal.SkipWarnings)
	if err != nil {
		return nil, err
	}
	if geometry.Type() <= godal.GTMultiPolygon {
		return wkb.Unmarshal(encoded)
	}
	shape, _, err := withGeometry(encoded, func(g C.OGRGeometryH) C.OGRGeometryH { return C.OGR_G_GetLinearGeometry(g, 0, nil) })
	return shape, err
}

// repaired is a valid area, or empty. It keeps every lobe of a ring that crosses itself.
func repaired(shape orb.Geometry) (orb.MultiPolygon, error) {
	area := polygonsOf(shape)
	if len(area) == 0 {
		return nil, nil
	}
	mended, changed, err := withGeometry(wkb.MustMarshal(area), func(g C.OGRGeometryH) C.OGRGeometryH {
		if C.OGR_G_IsValid(g) != 0 {
			return g
		}
		return C.make_valid(g)
	})
	if changed {
		area = polygonsOf(mended)
	}
	return area, err
}

// dissolved is the union of valid polygons, less an area.
func dissolved(polygons, less orb.MultiPolygon) (orb.MultiPolygon, error) {
	var failure error
	union, _, err := withGeometry(wkb.MustMarshal(polygons), func(g C.OGRGeometryH) (result C.OGRGeometryH) {
		if result = C.OGR_G_UnionCascaded(g); result == nil || len(less) == 0 {
			return result
		}
		_, _, failure = withGeometry(wkb.MustMarshal(less), func(taken C.OGRGeometryH) C.OGRGeometryH {
			defer C.OGR_G_DestroyGeometry(result)
			result = C.OGR_G_Difference(result, taken)
			return taken
		})
		return result
	})
	return polygonsOf(union), errors.Join(err, failure)
}
