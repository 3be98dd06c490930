package fusion

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"elasticd.io/elasticd/fusion/estarfm"
	"elasticd.io/elasticd/fusion/raster"
)

const (
	// Sensors differ less than this in scale on one date, and seasons less than the second.
	sameDateRatio, otherDateRatio = 4, 50
	// leastOffset, as a share of the range, is under Sentinel-2's 0.1 and well over the bias between sensors.
	leastOffset = 0.07
	// largestOffset tells an offset between dates from snow.
	largestOffset = 0.2

	unitsAdvice = "tag the files' scale and offset, or give them as --units FILE=SCALE,OFFSET (0.0001,-0.1 for Sentinel-2 since 2022, " +
		"0.0000275,-0.2 for Landsat Collection 2, 0.0001,0 for plain 0 to 10000, 1,0 for 0 to 1)"
)

// checkRange refuses data that the model would take for abnormal throughout, and fill that it would take for land.
func (j Job) checkRange(inputs []*sampled, high float64) error {
	if len(j.Range) > 0 {
		return nil
	}
	someData := slices.ContainsFunc(inputs, func(s *sampled) bool { return s.magnitude > 0 })
	for _, s := range inputs {
		if someData && math.IsNaN(s.magnitude) && len(s.sorted[0]) > 500 {
			return fmt.Errorf("%s holds only 0, which looks like a fill value: give --nodata 0, or give the data's --range", s.Path)
		}
		for band, values := range s.sorted {
			for _, ends := range [][2]float64{{quantile(values, 0), quantile(values, 0.002)}, {quantile(values, 1), quantile(values, 0.998)}} {
				if fill := ends[0]; fill == ends[1] && math.Abs(fill) > 2.5*high && len(values) > 500 {
					return fmt.Errorf("%s has many pixels of %.6g, which looks like a fill value: give it as --nodata, or give the data's --range",
						s.Path, s.units[band].Inverse().Of(fill))
				}
			}
			if median := quantile(values, 0.5); median > high {
				return fmt.Errorf("band %d of %s is about %.4g, where values up to %g were expected: give the data's --range, or %s", band+1, s.Path, median, high, unitsAdvice)
			}
		}
	}
	return nil
}

// checkScales refuses inputs whose scale differs after their tags are applied.
func checkScales(inputs []*sampled) error {
	fine1, coarse1, fine2, coarse2 := inputs[0], inputs[1], inputs[2], inputs[3]
	errs := []error{sameScale(fine1, coarse1, sameDateRatio), sameScale(fine2, coarse2, sameDateRatio), sameScale(fine1, fine2, otherDateRatio)}
	for _, date := range inputs[estarfm.FirstDate:] {
		errs = append(errs, sameScale(coarse1, date, otherDateRatio), sameScale(coarse2, date, otherDateRatio))
	}
	return cmp.Or(errs...)
}

// checkOffsets does the same for offsets, given the width and the top of the range. It names every pair at fault.
func checkOffsets(inputs []*sampled, span, high float64) error {
	fine1, coarse1, fine2, coarse2 := inputs[0], inputs[1], inputs[2], inputs[3]
	least := leastOffset * span
	sameDate := offset{least / 2, least, math.Inf(1)}
	faults := slices.Concat(sameDate.find(fine1, coarse1), sameDate.find(fine2, coarse2))
	// Between dates, any one band may truly change by as much. Seasons part the pairs more than they part a date from both.
	if len(faults) == 0 && fine1.Bands() > 1 {
		faults = offset{least, least, largestOffset * high}.find(coarse2, coarse1)
		for _, date := range inputs[estarfm.FirstDate:] {
			faults = append(faults, offset{least / 2, least, largestOffset * high}.find(date, coarse1, coarse2)...)
		}
	}
	if len(faults) == 0 {
		return nil
	}
	return fmt.Errorf("%s, so their offsets seem to differ: %s. If the difference is real, give either file's units as they are",
		strings.Join(faults, ", and "), unitsAdvice)
}

func sameScale(a, b *sampled, widestRatio float64) error {
	if ratio := a.magnitude / b.magnitude; (ratio > widestRatio || ratio < 1/widestRatio) && (!a.stated || !b.stated) {
		return fmt.Errorf("%s holds values of about %.4g and %s of about %.4g, so their scales differ: %s. If the difference is real, give both files' units as they are",
			a.Path, a.magnitude, b.Path, b.magnitude, unitsAdvice)
	}
	return nil
}

// offset bounds the gaps that are taken for one: the least in each band and on average, and the most.
type offset struct{ each, mean, most float64 }

// find describes the offset, if every band of s is above all the others or every band below.
func (o offset) find(s *sampled, others ...*sampled) []string {
	var mean float64
	for band := range s.values {
		nearest := math.Inf(1)
		for _, other := range others {
			gap := medianGap(s, other, band)
			if s.stated || other.stated || math.IsNaN(gap) || gap*nearest < 0 && !math.IsInf(nearest, 0) {
				return nil
			}
			if math.Abs(gap) < math.Abs(nearest) {
				nearest = gap
			}
		}
		if math.Abs(nearest) < o.each || math.Abs(nearest) > o.most || nearest*mean < 0 {
			return nil
		}
		mean += nearest / float64(s.Bands())
	}
	if math.Abs(mean) < o.mean {
		return nil
	}
	return []string{fmt.Sprintf("the bands of %s are about %+.4g from %s", s.Path, mean, others[0].Path)}
}

func medianGap(a, b *sampled, band int) float64 {
	var gaps []float64
	for i, value := range a.values[band] {
		if other := b.values[band][i]; raster.Valid(value) && raster.Valid(other) {
			gaps = append(gaps, a.units[band].Of(float64(value))-b.units[band].Of(float64(other)))
		}
	}
	slices.Sort(gaps)
	return quantile(gaps, 0.5)
}
