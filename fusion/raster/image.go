// Package raster runs sequential operators over images of any size, tile by tile and on every core.
//
// An Image is lazy: a file, or an Operator on other images. Write, Parts and Reduce pull it through in tiles.
// Values are float32, and NaN stands for nodata and for everything outside the image.
package raster

import (
	"image"
	"slices"
)

// Image is anything that has pixels.
type Image interface {
	Grid() Grid
	Bands() int
	// Read sets every value of a tile that lies inside the grid. It is called from several goroutines at once.
	Read(*Tile) error
}

// Grid is an image's size and its place on the ground.
type Grid struct {
	Width, Height int
	// Transform is GDAL's geotransform, and all zeros if there is none.
	Transform [6]float64
	// CRS is WKT, or empty.
	CRS string
}

// Rect holds all of the grid's pixels.
func (g Grid) Rect() image.Rectangle { return image.Rect(0, 0, g.Width, g.Height) }

// Centre gives the map coordinates of a pixel's centre. With no georeferencing, they count pixels from the corner.
func (g Grid) Centre(pixel image.Point) (x, y float64) {
	t, column, row := g.Transform, float64(pixel.X)+0.5, float64(pixel.Y)+0.5
	if !g.placed() {
		return column, row
	}
	return t[0] + t[1]*column + t[2]*row, t[3] + t[4]*column + t[5]*row
}

// Load reads any area of an image, with NaN where it overhangs. The caller may Release the tile.
func Load(img Image, area image.Rectangle) (*Tile, error) {
	tile, inside := NewTile(area, img.Bands()), area.Intersect(img.Grid().Rect())
	if inside != area {
		tile.Fill(NoData)
	}
	if inside.Empty() {
		return tile, nil
	}
	return tile, img.Read(tile.Crop(inside))
}

// Generate makes an image whose tiles come from read.
func Generate(grid Grid, bands int, read func(*Tile) error) Image {
	return generated{grid, bands, read}
}

type generated struct {
	grid  Grid
	bands int
	read  func(*Tile) error
}

func (g generated) Grid() Grid            { return g.grid }
func (g generated) Bands() int            { return g.bands }
func (g generated) Read(tile *Tile) error { return g.read(tile) }

// Stack has the bands of each image in turn. They must share a grid: see File.OnGrid.
func Stack(images ...Image) Image {
	bands := 0
	for _, img := range images {
		bands += img.Bands()
	}
	return Generate(images[0].Grid(), bands, func(tile *Tile) error {
		first := 0
		for _, img := range images {
			if err := img.Read(tile.Select(first, img.Bands())); err != nil {
				return err
			}
			first += img.Bands()
		}
		return nil
	})
}

// Masked is nodata wherever the mask's first band is not 0, which includes its nodata.
func Masked(img, mask Image) Image {
	return Generate(img.Grid(), img.Bands(), func(tile *Tile) error {
		marks, err := Load(mask, tile.Rect)
		if err != nil {
			return err
		}
		defer marks.Release()
		if err := img.Read(tile); err != nil {
			return err
		}
		tile.hide(marks, func(mark float32) bool { return mark != 0 })
		return nil
	})
}

// Units turn a stored value into what it stands for: value × Scale + Offset.
type Units struct{ Scale, Offset float64 }

// AsStored leaves values as they are.
var AsStored = Units{Scale: 1}

// Of converts a stored value.
func (u Units) Of(stored float64) float64 { return stored*u.Scale + u.Offset }

// Inverse converts back.
func (u Units) Inverse() Units { return Units{1 / u.Scale, -u.Offset / u.Scale} }

// Converted applies one Units to each band.
func Converted(img Image, units []Units) Image {
	if !slices.ContainsFunc(units, func(u Units) bool { return u != AsStored }) {
		return img
	}
	return Generate(img.Grid(), img.Bands(), func(tile *Tile) error {
		err := img.Read(tile)
		for band, row := range tile.Rows() {
			for x, value := range row {
				row[x] = float32(units[band].Of(float64(value)))
			}
		}
		return err
	})
}
