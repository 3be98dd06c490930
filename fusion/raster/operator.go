package raster

import "slices"

// Operator computes each pixel from those near it.
type Operator struct {
	// Reach is how many pixels away, in each direction, an output pixel looks.
	Reach int
	// Bands counts the output's bands.
	Bands int
	// Apply sets every value of out. In covers the same area and Reach more on each side.
	Apply func(in, out *Tile)
}

// On is the image that the operator makes of another. If that is an operator's too, their reaches add up.
func (o Operator) On(source Image) Image {
	return Generate(source.Grid(), o.Bands, func(out *Tile) error {
		area := out.Rect.Inset(-o.Reach)
		if held, ok := source.(inMemory); ok && area.In(held.grid.Rect()) {
			o.Apply(held.pixels.Crop(area), out)
			return nil
		}
		in, err := Load(source, area)
		if err != nil {
			return err
		}
		o.Apply(in, out)
		in.Release()
		return nil
	})
}

// Window is the neighbourhood of one pixel.
type Window struct {
	in   *Tile
	x, y int
}

// At is the value dx to the right of the pixel and dy below it, both within the operator's reach.
func (w Window) At(band, dx, dy int) float32 { return w.in.At(band, w.x+dx, w.y+dy) }

// PerPixel makes an operator that sets the bands of one pixel from its input bands. Nodata stays nodata.
func PerPixel(bands int, compute func(in, out []float32)) Operator {
	return eachPixel(0, bands, func(_ Window, in, out []float32) { compute(in, out) })
}

// PerWindow makes an operator that sets the bands of one pixel from its neighbours. Nodata stays nodata.
func PerWindow(reach, bands int, compute func(w Window, out []float32)) Operator {
	return eachPixel(reach, bands, func(w Window, _, out []float32) { compute(w, out) })
}

func eachPixel(reach, bands int, compute func(w Window, in, out []float32)) Operator {
	return Operator{Reach: reach, Bands: bands, Apply: func(in, out *Tile) {
		pixel, result := make([]float32, in.Bands), make([]float32, bands)
		out.Fill(NoData)
		for y := out.Rect.Min.Y; y < out.Rect.Max.Y; y++ {
			for x := out.Rect.Min.X; x < out.Rect.Max.X; x++ {
				for band := range pixel {
					pixel[band] = in.At(band, x, y)
				}
				if slices.ContainsFunc(pixel, func(value float32) bool { return !Valid(value) }) {
					continue
				}
				clear(result)
				compute(Window{in, x, y}, pixel, result)
				for band, value := range result {
					out.values[out.index(band, x, y)] = value
				}
			}
		}
	}}
}
