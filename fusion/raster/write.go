package raster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/airbusgeo/godal"

	"elasticd.io/elasticd/internal/atomicfile"
)

// blockSide is the side of an output file's tiles.
const blockSide = 256

// Write saves an image as a tiled, compressed GeoTIFF. The file appears whole or not at all.
func Write(ctx context.Context, img Image, path string, format Format, opts Options) error {
	return write(ctx, img, path, filepath.Dir(path), format, opts)
}

func write(ctx context.Context, img Image, path, staging string, format Format, opts Options) error {
	startGDAL()
	stored, err := format.storage()
	if err != nil {
		return err
	}
	compression := []string{"COMPRESS=DEFLATE", "BIGTIFF=IF_SAFER", fmt.Sprint("NUM_THREADS=", cmp.Or(opts.Threads, runtime.GOMAXPROCS(0)))}
	err = atomicfile.Write(path, staging, func(temporary string) error {
		if !format.COG {
			return explain(path, writeTiled(ctx, img, temporary, format, opts, append(compression, "ZLEVEL=1", "PREDICTOR="+stored.predictor)))
		}
		// GDAL makes a COG only as a copy.
		if err := writeTiled(ctx, img, temporary+".plain", format, opts, nil); err != nil {
			return explain(path, err)
		}
		return explain(path, copyAsCOG(temporary+".plain", temporary, append(compression, "LEVEL=1", "PREDICTOR=YES", "RESAMPLING=AVERAGE")))
	})
	if err != nil {
		return err
	}
	// GDAL would lay an earlier file's statistics, overviews and mask over this one.
	for _, sidecar := range []string{".aux.xml", ".ovr", ".msk"} {
		if err := os.Remove(path + sidecar); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	return nil
}

// explain replaces the page of text that libtiff gives for a full disk.
func explain(path string, err error) error {
	for _, full := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG} {
		if err != nil && strings.Contains(strings.ToLower(err.Error()), full.Error()) {
			return fmt.Errorf("writing %s: %w: make room, and run the command again", path, full)
		}
	}
	return err
}

func writeTiled(ctx context.Context, img Image, path string, format Format, opts Options, compression []string) (err error) {
	grid := img.Grid()
	stored, _ := format.storage()
	dataset, err := godal.Create(godal.GTiff, path, img.Bands(), stored.dataType, grid.Width, grid.Height, godal.SkipWarnings,
		godal.CreationOption(append(compression, "TILED=YES", "INTERLEAVE=BAND", "PHOTOMETRIC=MINISBLACK")...))
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dataset.Close(godal.SkipWarnings)) }()
	if err := describe(dataset, grid, format, stored); err != nil {
		return err
	}
	return inOrder(ctx, Areas(grid.Rect(), opts.tileSize(grid)), opts, func(area image.Rectangle) (*Tile, error) {
		tile, err := Load(img, area)
		stored.encode(tile)
		return tile, err
	}, func(tile *Tile) error {
		defer tile.Release()
		area := tile.Rect
		return dataset.Write(area.Min.X, area.Min.Y, tile.values, area.Dx(), area.Dy(), godal.BandInterleaved(), godal.SkipWarnings)
	})
}

func describe(dataset *godal.Dataset, grid Grid, format Format, stored storage) error {
	errs := []error{dataset.SetNoData(float64(stored.noData))}
	if grid.Transform != [6]float64{} {
		errs = append(errs, dataset.SetGeoTransform(grid.Transform))
	}
	if grid.CRS != "" {
		errs = append(errs, dataset.SetProjection(grid.CRS, godal.SkipWarnings))
	}
	bands := dataset.Bands()
	for band, name := range format.Names {
		errs = append(errs, bands[band].SetDescription(name))
	}
	for band, units := range format.Units {
		if units != AsStored {
			errs = append(errs, bands[band].SetScaleOffset(units.Scale, units.Offset))
		}
	}
	return errors.Join(errs...)
}

func copyAsCOG(from, to string, compression []string) error {
	plain, err := godal.Open(from, godal.SkipWarnings)
	if err != nil {
		return err
	}
	defer plain.Close()
	optimised, err := plain.Translate(to, []string{"-of", "COG"}, godal.CreationOption(compression...), godal.SkipWarnings)
	if err != nil {
		return err
	}
	return optimised.Close(godal.SkipWarnings)
}
