package compare

import (
	"context"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	"math"
	"slices"

	"golang.org/x/image/font"
	"golang.org/x/image/font/inconsolata"
	"golang.org/x/image/math/fixed"

	"elasticd.io/elasticd/fusion/raster"
)

const panelSide, margin, captionHeight = 640, 12, 28

var gapColour = color.RGBA{255, 0, 255, 255}

// Picture draws the prediction, the truth and their difference. Shown are the bands for red, green and blue.
// Both images get the truth's contrast, and nodata is magenta.
func Picture(ctx context.Context, predicted, truth raster.Image, shown [3]int, opts raster.Options) (image.Image, error) {
	const guessed, actual, missed = 0, 3, 6
	bands, longest := truth.Bands(), max(truth.Grid().Width, truth.Grid().Height)
	colours := raster.Operator{Bands: missed + 1, Apply: func(in, out *raster.Tile) {
		for i, band := range shown {
			out.Select(guessed+i, 1).CopyFrom(in.Select(band, 1))
			out.Select(actual+i, 1).CopyFrom(in.Select(bands+band, 1))
		}
		meanError(bands).Apply(in, out.Select(missed, 1))
	}}
	small, err := shrink(ctx, colours.On(raster.Stack(predicted, truth)), (longest+panelSide-1)/panelSide, opts)
	if err != nil {
		return nil, err
	}
	var low, high [3]float64
	for i := range shown {
		low[i], high[i] = min(0, small.quantile(actual+i, 0.02)), small.quantile(actual+i, 0.99)
	}
	inColour := func(first int) func(image.Point) [3]float64 {
		return func(at image.Point) (shares [3]float64) {
			for i := range shares {
				shares[i] = (small.at(first+i, at) - low[i]) / max(high[i]-low[i], math.SmallestNonzeroFloat32)
			}
			return shares
		}
	}
	worst := small.quantile(missed, 0.99)
	return sideBySide(small.area, max(1, panelSide/longest), []panel{
		{"Predicted", inColour(guessed)},
		{"True", inColour(actual)},
		{fmt.Sprintf("Mean error: white is %.3g or more", worst), func(at image.Point) [3]float64 {
			heat := 3 * small.at(missed, at) / max(worst, math.SmallestNonzeroFloat32)
			return [3]float64{heat, heat - 1, heat - 2}
		}},
	}), nil
}

func meanError(bands int) raster.Operator {
	return raster.PerPixel(1, func(in, out []float32) {
		for band := range bands {
			out[0] += float32(math.Abs(float64(in[band]-in[bands+band]))) / float32(bands)
		}
	})
}

func (t thumbnail) quantile(band int, share float64) float64 {
	var values []float64
	for _, cell := range t.cells[t.index(band, t.area.Min):][:t.area.Dx()*t.area.Dy()] {
		if cell.count > 0 {
			values = append(values, cell.sum/cell.count)
		}
	}
	if slices.Sort(values); len(values) == 0 {
		return math.NaN()
	}
	return values[int(share*float64(len(values)-1))]
}

type panel struct {
	caption string
	// colour gives red, green and blue from 0 to 1.
	colour func(image.Point) [3]float64
}

func sideBySide(area image.Rectangle, zoom int, panels []panel) image.Image {
	const roomForCaption = 320
	pitch := max(zoom*area.Dx(), roomForCaption) + margin
	picture := image.NewRGBA(image.Rect(0, 0, len(panels)*pitch+margin, captionHeight+zoom*area.Dy()+margin))
	draw.Draw(picture, picture.Rect, image.White, image.Point{}, draw.Src)
	for i, p := range panels {
		left := margin + i*pitch
		(&font.Drawer{Dst: picture, Src: image.Black, Face: inconsolata.Regular8x16, Dot: fixed.P(left, captionHeight-8)}).DrawString(p.caption)
		for y := range zoom * area.Dy() {
			for x := range zoom * area.Dx() {
				picture.SetRGBA(left+x, captionHeight+y, toColour(p.colour(image.Pt(x, y).Div(zoom))))
			}
		}
	}
	return picture
}

func toColour(shares [3]float64) color.RGBA {
	if math.IsNaN(shares[0] + shares[1] + shares[2]) {
		return gapColour
	}
	level := func(share float64) uint8 { return uint8(255 * min(max(share, 0), 1)) }
	return color.RGBA{level(shares[0]), level(shares[1]), level(shares[2]), 255}
}
