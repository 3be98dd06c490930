// Package sample makes a synthetic farming scene of any size, to try fusion on.
package sample

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"elasticd.io/elasticd/fusion/raster"
	"elasticd.io/elasticd/internal/progress"
)

const (
	// Fine pixels are as Landsat's, and coarse ones about as MODIS's.
	pixelMetres, coarseFactor = 30, 16
	longestSide               = 100_000
	utmZone55South            = "EPSG:32755"
)

// Write puts fine1.tif, coarse1.tif, fine2.tif, coarse2.tif, coarse.tif and truth.tif in a folder.
func Write(ctx context.Context, folder string, width, height, bands int, opts raster.Options, steps progress.Steps) error {
	if min(width, height) < 1 || max(width, height) > longestSide || bands < 1 || bands > len(bandNames) {
		return fmt.Errorf("a sample has 1 to %d pixels a side, and 1 to %d bands", longestSide, len(bandNames))
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	format := raster.Format{Type: "Int16"}
	for _, band := range bandsOfCount[bands] {
		format.Names = append(format.Names, bandNames[band])
	}
	type output struct {
		name         string
		date, factor int
	}
	outputs := []output{{"fine1", 0, 1}, {"coarse1", 0, coarseFactor}, {"fine2", 2, 1}, {"coarse2", 2, coarseFactor}, {"coarse", 1, coarseFactor}, {"truth", 1, 1}}
	for _, o := range outputs {
		path := filepath.Join(folder, o.name+".tif")
		if _, err := os.Stat(path); err == nil {
			return fmt.Errorf("%s exists, and may be real data: give a new folder", path)
		}
	}
	for _, o := range outputs {
		opts.Progress = steps.Start(o.name)
		if err := raster.Write(ctx, scene(width, height, bandsOfCount[bands], o.date, o.factor), filepath.Join(folder, o.name+".tif"), format, opts); err != nil {
			return err
		}
	}
	return nil
}

// scene is the land on one date, through a sensor whose pixel is factor fine ones wide.
func scene(width, height int, bands []int, date, factor int) raster.Image {
	size := float64(factor * pixelMetres)
	grid := raster.Grid{
		Width: (width + factor - 1) / factor, Height: (height + factor - 1) / factor,
		Transform: [6]float64{300_000, size, 0, 7_000_000, 0, -size}, CRS: utmZone55South,
	}
	stride := max(1, factor/8)
	looks := float64((factor / stride) * (factor / stride))
	return raster.Generate(grid, len(bands), func(tile *raster.Tile) error {
		tile.Fill(0)
		for y := tile.Rect.Min.Y * factor; y < tile.Rect.Max.Y*factor; y += stride {
			for x := tile.Rect.Min.X * factor; x < tile.Rect.Max.X*factor; x += stride {
				land, texture := coverAt(x, y), 0.96+0.08*random(x, y, 5)
				for i, band := range bands {
					noise := 40 * (random(x, y, 100+10*date+band) - 0.5)
					tile.Row(i, y/factor)[x/factor-tile.Rect.Min.X] += float32((texture*land.reflectance(date, band) + noise) / looks)
				}
			}
		}
		return nil
	})
}
