package compare

import (
	"context"
	"image"

	"elasticd.io/elasticd/fusion/raster"
)

// thumbnail has the mean of the valid pixels in each square of an image.
type thumbnail struct {
	area  image.Rectangle
	cells []struct{ sum, count float64 }
}

func newThumbnail(pixels image.Rectangle, bands, factor int) thumbnail {
	area := image.Rectangle{pixels.Min.Div(factor), pixels.Max.Add(image.Pt(factor-1, factor-1)).Div(factor)}
	return thumbnail{area, make([]struct{ sum, count float64 }, bands*area.Dx()*area.Dy())}
}

func (t thumbnail) index(band int, at image.Point) int {
	return (band*t.area.Dy()+at.Y-t.area.Min.Y)*t.area.Dx() + at.X - t.area.Min.X
}

// at is NaN for a square with no valid pixel.
func (t thumbnail) at(band int, at image.Point) float64 {
	cell := t.cells[t.index(band, at)]
	return cell.sum / cell.count
}

func shrink(ctx context.Context, img raster.Image, factor int, opts raster.Options) (thumbnail, error) {
	whole := newThumbnail(img.Grid().Rect(), img.Bands(), factor)
	return whole, raster.Reduce(ctx, img, opts, func(tile *raster.Tile) thumbnail { return thumbnailOf(tile, factor) }, func(part thumbnail) {
		for band := range img.Bands() {
			for y := part.area.Min.Y; y < part.area.Max.Y; y++ {
				left := image.Pt(part.area.Min.X, y)
				into := whole.cells[whole.index(band, left):]
				for x, cell := range part.cells[part.index(band, left):][:part.area.Dx()] {
					into[x].sum += cell.sum
					into[x].count += cell.count
				}
			}
		}
	})
}

func thumbnailOf(tile *raster.Tile, factor int) thumbnail {
	part := newThumbnail(tile.Rect, tile.Bands, factor)
	for band := range tile.Bands {
		for y := tile.Rect.Min.Y; y < tile.Rect.Max.Y; y++ {
			at, left := part.index(band, image.Pt(tile.Rect.Min.X, y).Div(factor)), factor-tile.Rect.Min.X%factor
			for _, value := range tile.Row(band, y) {
				if raster.Valid(value) {
					part.cells[at].sum += float64(value)
					part.cells[at].count++
				}
				if left--; left == 0 {
					at, left = at+1, factor
				}
			}
		}
	}
	return part
}
