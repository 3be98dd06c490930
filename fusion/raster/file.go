package raster

import (
	"cmp"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/airbusgeo/godal"
)

const (
	// mostPixels is about two hundred satellite scenes.
	mostPixels = 1 << 37
	// largestValue is below the extremes of Float32, which files use for nodata without saying so.
	largestValue = 1e30
	// perDataset is GDAL's flag for a mask that all bands share.
	perDataset = 0x02
)

// File is a raster that GDAL reads. An alpha band counts as a mask, not as a band.
type File struct {
	Path string
	// Names and Units have an item for each band. Read does not apply the units: see Converted.
	Names []string
	Units []Units
	Type  godal.DataType
	// Background is a value that stands for nodata although the file does not say so. By default there is none.
	Background float32
	// Untagged has the file's nodata value read as data.
	Untagged bool

	// One handle serves all threads, so that they share its decoded blocks.
	mu       sync.Mutex
	dataset  *godal.Dataset
	grid     Grid
	bands    []int
	noData   []float32
	mask     *godal.Band
	reserved int
	locators []*locator
}

// Open reads a file's description.
func Open(path string) (*File, error) {
	startGDAL()
	// Without SiblingFiles, godal hides headers, masks and world files from GDAL.
	dataset, err := godal.Open(path, godal.RasterOnly(), godal.SiblingFiles(), godal.SkipWarnings)
	if err != nil {
		return nil, fmt.Errorf("opening %s as a raster: %s", path, strings.TrimPrefix(err.Error(), path+": "))
	}
	f := &File{Path: path, Background: NoData, dataset: dataset}
	f.describe()
	if err := f.check(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func (f *File) describe() {
	structure := f.dataset.Structure()
	f.grid, f.Type = Grid{Width: structure.SizeX, Height: structure.SizeY, CRS: f.dataset.Projection()}, structure.DataType
	if transform, err := f.dataset.GeoTransform(); err == nil {
		f.grid.Transform = transform
	}
	for index, band := range f.dataset.Bands() {
		noData, tagged := band.NoData()
		if !tagged {
			noData = math.NaN()
		}
		if f.noData = append(f.noData, float32(noData)); band.ColorInterp() == godal.CIAlpha {
			f.mask = &band
			continue
		}
		if band.MaskFlags() == perDataset {
			f.mask = new(band.MaskBand())
		}
		f.bands, f.Names = append(f.bands, index), append(f.Names, band.Description())
		f.Units = append(f.Units, Units{cmp.Or(band.Structure().Scale, 1), band.Structure().Offset})
	}
}

func (f *File) check() error {
	switch part := f.dataset.Metadatas(godal.Domain("SUBDATASETS"))["SUBDATASET_1_NAME"]; {
	case len(f.bands) == 0 && part != "":
		return fmt.Errorf("%s holds several rasters: name one, such as '%s', or stack them with gdalbuildvrt -separate", f.Path, part)
	case len(f.bands) == 0:
		return fmt.Errorf("%s has no bands", f.Path)
	case f.grid.Width*f.grid.Height > mostPixels:
		return fmt.Errorf("%s has %d x %d pixels, and the limit is %d in all: cut it with gdal_translate", f.Path, f.grid.Width, f.grid.Height, mostPixels)
	case slices.Contains([]godal.DataType{godal.CInt16, godal.CInt32, godal.CFloat32, godal.CFloat64}, f.Type):
		return fmt.Errorf("%s holds complex numbers: convert it to Float32", f.Path)
	}
	return nil
}

// Grid implements Image.
func (f *File) Grid() Grid { return f.grid }

// Bands implements Image.
func (f *File) Bands() int { return len(f.bands) }

// Read implements Image.
func (f *File) Read(tile *Tile) error { return f.read(tile, f.bands) }

// Select is an image of some bands, which count from 0.
func (f *File) Select(bands ...int) Image {
	var stored []int
	for _, band := range bands {
		stored = append(stored, f.bands[band])
	}
	return Generate(f.grid, len(bands), func(tile *Tile) error { return f.read(tile, stored) })
}

func (f *File) read(tile *Tile, bands []int) error {
	if err := f.readStored(tile, bands); err != nil {
		return fmt.Errorf("reading %s, which may be cut short or damaged: %w", f.Path, err)
	}
	for band, row := range tile.Rows() {
		noData, background := f.noData[bands[band]], f.Background
		if f.Untagged {
			noData = NoData
		}
		for x, value := range row {
			if value == noData || value == background || value > largestValue || value < -largestValue {
				row[x] = NoData
			}
		}
	}
	return nil
}

func (f *File) readStored(tile *Tile, bands []int) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	area := tile.Rect
	f.reserve(area)
	// From GDAL 3.9, a warped VRT would otherwise depend on the area that is read.
	byBlocks := godal.ConfigOption("GDAL_VRT_WARP_USE_DATASET_RASTERIO=NO")
	err := f.dataset.Read(area.Min.X, area.Min.Y, tile.values, area.Dx(), area.Dy(), godal.Bands(bands...),
		godal.PixelStride(1), godal.LineStride(tile.rowStride), godal.BandStride(tile.bandStride), byBlocks, godal.SkipWarnings)
	if err != nil || f.mask == nil {
		return err
	}
	opacity := NewTile(area, 1)
	defer opacity.Release()
	err = f.mask.Read(area.Min.X, area.Min.Y, opacity.values, area.Dx(), area.Dy(), byBlocks, godal.SkipWarnings)
	tile.hide(opacity, func(mark float32) bool { return mark == 0 || !Valid(mark) })
	return err
}

// reserve makes room in the cache for the rows of blocks that a row of such areas touches.
func (f *File) reserve(area image.Rectangle) {
	s := f.dataset.Structure()
	rows := ((area.Max.Y-1)/s.BlockSizeY - area.Min.Y/s.BlockSizeY + 1) * s.BlockSizeY
	if need := rows * s.SizeX * s.NBands * s.DataType.Size() * 5 / 4; need > f.reserved {
		growCache(need - f.reserved)
		f.reserved = need
	}
}

// Close frees the file.
func (f *File) Close() error {
	for _, l := range f.locators {
		l.close()
	}
	growCache(-f.reserved)
	return f.dataset.Close(godal.SkipWarnings)
}
