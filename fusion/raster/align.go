package raster

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Resampling says how a warp finds a value between pixels.
type Resampling int

const (
	// Bilinear blends the four pixels around, less any that are nodata. Where the nearest is nodata, so is the result.
	Bilinear Resampling = iota
	// Nearest is for classes and flags.
	Nearest
)

// Like is the file with another's grid and order of bands, and the units of those. Bands are matched by name if
// both files have the same names in any case, and otherwise by position.
func (f *File) Like(other *File) (Image, []Units, error) {
	if f.Bands() != other.Bands() {
		return nil, nil, fmt.Errorf("%s has %d bands and %s has %d: give them the same bands in the same order, with gdal_translate -b",
			f.Path, f.Bands(), other.Path, other.Bands())
	}
	names, wanted := lowered(f.Names), lowered(other.Names)
	byName := slices.Equal(slices.Compact(slices.Sorted(slices.Values(names))), slices.Sorted(slices.Values(wanted)))
	var order []int
	var units []Units
	for band, name := range wanted {
		if byName {
			band = slices.Index(names, name)
		}
		order, units = append(order, band), append(units, f.Units[band])
	}
	img, err := f.OnGrid(other, Bilinear, order...)
	return img, units, err
}

func lowered(names []string) (lower []string) {
	for _, name := range names {
		lower = append(lower, strings.ToLower(name))
	}
	return lower
}

// OnGrid is some of the file's bands on another's grid, warped as they are read if need be.
func (f *File) OnGrid(of *File, resampling Resampling, bands ...int) (Image, error) {
	from, to := f.grid, of.grid
	sameSize, unplaced := from.Rect() == to.Rect(), !from.placed() || !to.placed()
	if sameSize && unplaced {
		return f.Select(bands...), nil
	}
	if unplaced {
		return nil, fmt.Errorf("%s (%d x %d) and %s (%d x %d) differ in size, and one has no georeferencing to align them by: give it some with gdal_edit.py or gdalwarp",
			f.Path, from.Width, from.Height, of.Path, to.Width, to.Height)
	}
	locator, err := newLocator(from, to)
	if err != nil {
		return nil, fmt.Errorf("%s cannot be brought to the CRS of %s: %w", f.Path, of.Path, err)
	}
	f.locators = append(f.locators, locator)
	switch {
	case sameSize && locator.projection == nil && samePlace(from, to):
		return f.Select(bands...), nil
	case (from.CRS == "") != (to.CRS == ""):
		return nil, fmt.Errorf("%s and %s are on different grids, and only one has a CRS: give the other its own with gdal_edit.py -a_srs", f.Path, of.Path)
	case locator.apart():
		return nil, fmt.Errorf("%s and %s do not overlap: check their extents and CRS with gdalinfo", f.Path, of.Path)
	}
	return newWarp(f.Select(bands...), locator, resampling), nil
}

func (g Grid) placed() bool { return g.Transform[1]*g.Transform[5] != g.Transform[2]*g.Transform[4] }

// samePlace allows for the rounding of georeferencing that has been through text.
func samePlace(a, b Grid) bool {
	tolerance := math.Hypot(b.Transform[1], b.Transform[4]) / 100
	for i, span := range []int{1, b.Width, b.Height, 1, b.Width, b.Height} {
		if math.Abs(a.Transform[i]-b.Transform[i])*float64(span) > tolerance {
			return false
		}
	}
	return true
}
