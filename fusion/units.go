package fusion

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/airbusgeo/godal"

	"elasticd.io/elasticd/fusion/estarfm"
	"elasticd.io/elasticd/fusion/raster"
)

const (
	// wholeReflectance is a reflectance of 1, as most integer products store it.
	wholeReflectance = 10000
	usualReflectance = 0.2
)

// calibration brings all inputs to the model's units: those of the first fine image, less any offset. Whole
// numbers then stay whole.
type calibration struct {
	// Units convert each band of each input, and Step is what one of the model's units stands for.
	Units [][]raster.Units
	Step  float64
	// Stored are the first fine image's own units.
	Stored    []raster.Units
	Low, High float64
}

// sampled is what a sample of pixels tells of one input.
type sampled struct {
	*raster.File
	// values has each band's stored values, with nodata, at the same pixels in every input.
	values [][]float32
	units  []raster.Units
	// sorted has each band's valid values after scale and offset. Magnitude is their size, unswayed by clouds and
	// by zeros that fill, and NaN if there are none.
	sorted    [][]float64
	magnitude float64
	// stated is true if the user has given the units.
	stated bool
}

func (s *sampled) tagged() bool {
	return s.stated || slices.ContainsFunc(s.Units, func(u raster.Units) bool { return u != raster.AsStored })
}

// setUnits also works out what follows from them.
func (s *sampled) setUnits(units []raster.Units) {
	s.units, s.sorted = units, make([][]float64, len(units))
	var sizes []float64
	for band, values := range s.values {
		for _, value := range values {
			if raster.Valid(value) {
				s.sorted[band] = append(s.sorted[band], units[band].Of(float64(value)))
			}
		}
		slices.Sort(s.sorted[band])
		for i := 0; i < len(s.sorted[band]); i += 1 + len(s.sorted[band])/100 {
			if value := s.sorted[band][i]; value != units[band].Offset {
				sizes = append(sizes, math.Abs(value))
			}
		}
	}
	slices.Sort(sizes)
	s.magnitude = quantile(sizes, 0.6)
}

func quantile(sorted []float64, share float64) float64 {
	if len(sorted) == 0 {
		return math.NaN()
	}
	return sorted[int(share*float64(len(sorted)-1))]
}

func (j Job) sample(files []*raster.File, pixels [][]float32) (inputs []*sampled) {
	for i, file := range files {
		s := &sampled{File: file, values: make([][]float32, file.Bands())}
		for band := range s.values {
			for _, pixel := range pixels {
				s.values[band] = append(s.values[band], pixel[i*file.Bands()+band])
			}
		}
		units := file.Units
		for path, stated := range j.Units {
			if filepath.Clean(path) == filepath.Clean(file.Path) {
				units, s.stated = slices.Repeat([]raster.Units{stated}, file.Bands()), true
			}
		}
		s.setUnits(units)
		inputs = append(inputs, s)
	}
	return inputs
}

func (j Job) calibrate(files []*raster.File, pixels [][]float32) (calibration, error) {
	inputs := j.sample(files, pixels)
	guessUntagged(inputs)
	low, high := plausibleRange(inputs[:estarfm.FirstDate])
	// A narrow --range does not bring the sensors any closer.
	span, top := high-low, high
	if len(j.Range) > 0 {
		low, high = j.Range[0], j.Range[1]
	}
	if err := cmp.Or(checkScales(inputs), j.checkRange(inputs, high), checkOffsets(inputs, max(span, high-low), max(top, high))); err != nil {
		return calibration{}, err
	}
	step := math.Abs(inputs[0].units[0].Scale)
	c := calibration{Step: step, Stored: inputs[0].units, Low: low / step, High: high / step}
	if !inputs[0].tagged() {
		c.Stored = inputs[0].Units
	}
	for _, s := range inputs {
		var units []raster.Units
		for _, u := range s.units {
			units = append(units, raster.Units{Scale: u.Scale / step, Offset: u.Offset / step})
		}
		c.Units = append(c.Units, units)
	}
	return c, nil
}

// guessUntagged takes a file with no tags, beside a tagged one, for reflectance in either of the usual ways.
func guessUntagged(inputs []*sampled) {
	if !slices.ContainsFunc(inputs, (*sampled).tagged) {
		return
	}
	// A wholly cloudy file has no magnitude.
	typical := usualReflectance
	if at := slices.IndexFunc(inputs, func(s *sampled) bool { return s.tagged() && s.magnitude > 0 }); at >= 0 {
		typical = inputs[at].magnitude
	}
	for _, s := range inputs {
		magnitude := s.magnitude
		if math.IsNaN(magnitude) && (s.Type == godal.Int16 || s.Type == godal.UInt16) {
			magnitude = usualReflectance * wholeReflectance
		}
		if !s.tagged() && magnitude > math.Sqrt(wholeReflectance)*typical {
			s.setUnits(slices.Repeat([]raster.Units{{Scale: 1.0 / wholeReflectance}}, s.Bands()))
		}
	}
}

// plausibleRange looks at the pairs alone, so that a date comes out the same with or without others.
func plausibleRange(pairs []*sampled) (low, high float64) {
	high = wholeReflectance
	for _, s := range slices.Backward(pairs) {
		switch magnitude := s.magnitude; {
		case magnitude <= 2:
			high = 1
		case magnitude > 2 && s.Type == godal.Byte && !s.tagged():
			high = math.MaxUint8
		case magnitude > 2:
			high = wholeReflectance
		}
	}
	// Reflectance strays a little below zero. An index such as NDVI goes well below.
	for _, s := range pairs {
		for _, values := range s.sorted {
			if quantile(values, 0.002) < -0.05*high {
				low = -high
			}
		}
	}
	return low, high
}

// output gives the format to write, and the conversion to it from the model's units.
func (c calibration) output(format raster.Format, first *raster.File) (_ raster.Format, toStored []raster.Units, _ error) {
	least, most, _ := format.Range()
	format.Names, format.Units = first.Names, slices.Clone(c.Stored)
	for band, toModel := range c.Units[0] {
		to := toModel.Inverse()
		// Fractions would all be rounded to 0 or 1.
		if most <= math.MaxUint16 && to.Of(c.High) <= 2 {
			to, format.Units[band].Scale = raster.Units{Scale: to.Scale * wholeReflectance, Offset: to.Offset * wholeReflectance}, c.Stored[band].Scale/wholeReflectance
		}
		if low, high := to.Of(c.Low), to.Of(c.High); low < least-1 || high > most+1 {
			return format, nil, fmt.Errorf("--type %s cannot hold values from %g to %g: use Float32", format.Type, low, high)
		}
		toStored = append(toStored, to)
	}
	return format, toStored, nil
}
