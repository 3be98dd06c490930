package raster

import (
	"cmp"
	"context"
	"image"
)

// InMemory is the image whose pixels a tile holds, from the grid's corner. Operators read it without a copy.
func InMemory(grid Grid, pixels *Tile) Image { return inMemory{grid, pixels} }

type inMemory struct {
	grid   Grid
	pixels *Tile
}

func (m inMemory) Grid() Grid { return m.grid }
func (m inMemory) Bands() int { return m.pixels.Bands }

func (m inMemory) Read(tile *Tile) error {
	tile.CopyFrom(m.pixels)
	return nil
}

// Render fills a tile with its area of an image, in parallel, and by default in strips.
func Render(ctx context.Context, img Image, into *Tile, opts Options) error {
	size := image.Pt(cmp.Or(opts.Tile.X, into.Rect.Dx()), cmp.Or(opts.Tile.Y, 64))
	return inOrder(ctx, Areas(into.Rect, size), opts, func(area image.Rectangle) (none struct{}, _ error) {
		return none, img.Read(into.Crop(area))
	}, func(struct{}) error { return nil })
}
