package estarfm

import (
	"bytes"
	"math"

	"elasticd.io/elasticd/fusion/raster"
)

// Spread measures the fine images over the valid pixels of one date: for each basis, each band of its first and
// then of its second. Thresholds come from the whole image, so that no pixel depends on the tiling.
type Spread [len(Bases)][]Variation

// Variation is the count, the mean and the sum of squared deviations of some values.
type Variation struct{ Count, Mean, Squares float64 }

func (v *Variation) add(other Variation) {
	if count := v.Count + other.Count; other.Count > 0 {
		gap := other.Mean - v.Mean
		*v = Variation{count, v.Mean + gap*(other.Count/count), v.Squares + other.Squares + gap*gap*v.Count*other.Count/count}
	}
}

// Add takes in the spread of another tile.
func (s *Spread) Add(other Spread) {
	for basis := range s {
		if s[basis] == nil {
			s[basis] = make([]Variation, len(other[basis]))
		}
		for i := range s[basis] {
			s[basis][i].add(other[basis][i])
		}
	}
}

// Pixels counts those that are predicted from both pairs, and from one.
func (s Spread) Pixels() (both, one int) {
	both = int(s[0][0].Count)
	return both, int(s[1][0].Count+s[2][0].Count) - 2*both
}

// Thresholds are two standard deviations over the number of classes. Scales are those of the fine images' bands,
// if the model sees them in other units than were measured.
func (s Spread) Thresholds(classes float64, scales [2][]raster.Units) (thresholds Thresholds) {
	for basis, variations := range s {
		bands := len(variations) / 2
		for i, v := range variations {
			scale := math.Abs(scales[Bases[basis][i/bands]][i%bands].Scale)
			thresholds[basis] = append(thresholds[basis], scale*2*math.Sqrt(v.Squares/max(v.Count, 1))/classes)
		}
	}
	return thresholds
}

// Measure gives the spread of a tile of the model's input, for each date, and marks the pixels where a pair is clear.
func Measure(in *raster.Tile, bands int) (dates []Spread, pairs [2][]uint8) {
	for pair := range pairs {
		pairs[pair] = clearPixels(in.Select(Fine(pair)*bands, 2*bands))
	}
	// Most tiles have no gaps, so most masks are the same.
	var last [2]struct {
		valid      []uint8
		variations []Variation
	}
	dates = make([]Spread, in.Bands/bands-FirstDate)
	for date := range dates {
		seen := clearPixels(in.Select((FirstDate+date)*bands, bands))
		for basis, both := range Bases {
			valid := intersect(nil, seen, pairs[both[0]], pairs[both[1]])
			for _, pair := range both {
				if !bytes.Equal(last[pair].valid, valid) {
					last[pair].valid, last[pair].variations = valid, variationsOf(in.Select(Fine(pair)*bands, bands), valid)
				}
				dates[date][basis] = append(dates[date][basis], last[pair].variations...)
			}
		}
	}
	return dates, pairs
}

// clearPixels has a 1 for each pixel, row by row, that has all its bands.
func clearPixels(tile *raster.Tile) []uint8 {
	width := tile.Rect.Dx()
	mask := make([]uint8, width*tile.Rect.Dy())
	fill(mask, 1)
	for band := range tile.Bands {
		for row := range tile.Rect.Dy() {
			for x, value := range tile.Row(band, tile.Rect.Min.Y+row) {
				if !raster.Valid(value) {
					mask[row*width+x] = 0
				}
			}
		}
	}
	return mask
}

// variationsOf sums values less the first, so that a constant band has no spread at all.
func variationsOf(tile *raster.Tile, valid []uint8) []Variation {
	variations := make([]Variation, tile.Bands)
	first, width := bytes.IndexByte(valid, 1), tile.Rect.Dx()
	if first < 0 {
		return variations
	}
	count := float64(bytes.Count(valid, []byte{1}))
	for band := range variations {
		base := float64(tile.Row(band, tile.Rect.Min.Y+first/width)[first%width])
		var sum, squares float64
		for row := range tile.Rect.Dy() {
			values := tile.Row(band, tile.Rect.Min.Y+row)
			for x, bit := range valid[row*width:][:len(values)] {
				if bit != 0 {
					value := float64(values[x]) - base
					sum, squares = sum+value, squares+value*value
				}
			}
		}
		variations[band] = Variation{count, base + sum/count, max(squares-sum*sum/count, 0)}
	}
	return variations
}
