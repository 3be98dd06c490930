package raster

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/airbusgeo/godal"
)

// Format describes a GeoTIFF. Its zero value is Float32 with no tags.
type Format struct {
	// Type is Float32, Int16, UInt16 or Byte. Integers are rounded, and clamped to what the type holds.
	Type string
	// COG asks for a cloud-optimised GeoTIFF, with overviews.
	COG bool
	// Names and Units are tags for each band, or empty. Values are stored as they come.
	Names []string
	Units []Units
}

type storage struct {
	dataType            godal.DataType
	least, most, noData float32
	predictor           string
}

var storages = map[string]storage{
	"float32": {godal.Float32, -math.MaxFloat32, math.MaxFloat32, -9999, "3"},
	"int16":   {godal.Int16, math.MinInt16 + 1, math.MaxInt16, math.MinInt16, "2"},
	"uint16":  {godal.UInt16, 0, math.MaxUint16 - 1, math.MaxUint16, "2"},
	"byte":    {godal.Byte, 0, math.MaxUint8 - 1, math.MaxUint8, "2"},
}

func (f Format) storage() (storage, error) {
	found, ok := storages[strings.ToLower(cmp.Or(f.Type, "Float32"))]
	if !ok {
		return found, fmt.Errorf("there is no type %q: use Float32, Int16, UInt16 or Byte", f.Type)
	}
	return found, nil
}

// Range is the least and the most that the type can store.
func (f Format) Range() (least, most float64, err error) {
	s, err := f.storage()
	return float64(s.least), float64(s.most), err
}

// encode puts the nodata value in place of NaN, and keeps data from being mistaken for it.
func (s storage) encode(tile *Tile) {
	for _, row := range tile.Rows() {
		for x, value := range row {
			switch {
			case !Valid(value):
				row[x] = s.noData
			case value < s.least:
				row[x] = s.least
			case value > s.most:
				row[x] = s.most
			case value > s.noData-0.005 && value < s.noData+0.005:
				// GDAL takes a float within a few last places of nodata for nodata.
				row[x] = s.noData + 0.006
			}
		}
	}
}
