// Package compare scores a predicted image against the true one, and draws them side by side.
package compare

import (
	"context"
	"errors"
	"fmt"
	"image"
	"math"
	"slices"

	"elasticd.io/elasticd/fusion/raster"
)

// Score is one band's, over the pixels that both images have. A figure that is undefined is NaN.
type Score struct {
	Pixels                        int
	RMSE, Bias, Correlation, SSIM float64
}

// Images scores each band. SSIM is the mean over 7 x 7 windows that have no gap, with the range of the true band.
func Images(ctx context.Context, predicted, truth raster.Image, opts raster.Options) ([]Score, error) {
	bands, both := truth.Bands(), raster.Stack(predicted, truth)
	sums := slices.Repeat([]pairSums{noPairs}, bands)
	err := raster.Reduce(ctx, both, opts, func(tile *raster.Tile) (measured []pairSums) {
		for band := range bands {
			measured = append(measured, sumPairs(tile.Select(band, 1), tile.Select(bands+band, 1)))
		}
		return measured
	}, func(measured []pairSums) {
		for band := range sums {
			sums[band].add(measured[band])
		}
	})
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(sums, func(s pairSums) bool { return s.count > 0 }) {
		return nil, errors.New("the images have no valid pixel in common: check with gdalinfo that they overlap")
	}
	if err := sameScale(sums); err != nil {
		return nil, err
	}
	similarity, err := means(ctx, ssim(sums).On(both), opts)
	var scores []Score
	for band, s := range sums {
		scores = append(scores, Score{
			Pixels: int(s.count), RMSE: math.Sqrt(s.errors / s.count), Bias: (s.x - s.y) / s.count, SSIM: similarity[band],
			Correlation: (s.count*s.xy - s.x*s.y) / math.Sqrt((s.count*s.xx-s.x*s.x)*(s.count*s.yy-s.y*s.y)),
		})
	}
	return scores, err
}

// sameScale refuses images that no prediction could leave so far apart, such as 0 to 1 beside 0 to 10000.
func sameScale(bands []pairSums) error {
	const widestRatio = 100
	all := noPairs
	for _, band := range bands {
		all.add(band)
	}
	if x, y := math.Sqrt(all.xx/all.count), math.Sqrt(all.yy/all.count); min(x, y) > 0 && max(x, y) > widestRatio*min(x, y) {
		return fmt.Errorf("their values are about %.4g and %.4g, so their scales differ: tag each with gdal_edit.py -scale and -offset", x, y)
	}
	return nil
}

// pairSums are over predicted values x and true values y. Least and most are of y.
type pairSums struct{ count, x, y, xx, xy, yy, errors, least, most float64 }

var noPairs = pairSums{least: math.Inf(1), most: math.Inf(-1)}

func (s *pairSums) add(t pairSums) {
	*s = pairSums{s.count + t.count, s.x + t.x, s.y + t.y, s.xx + t.xx, s.xy + t.xy, s.yy + t.yy, s.errors + t.errors, min(s.least, t.least), max(s.most, t.most)}
}

func sumPairs(predicted, truth *raster.Tile) pairSums {
	s := noPairs
	for row := truth.Rect.Min.Y; row < truth.Rect.Max.Y; row++ {
		guesses := predicted.Row(0, row)
		for column, value := range truth.Row(0, row) {
			if x, y := float64(guesses[column]), float64(value); !math.IsNaN(x + y) {
				s.count, s.x, s.y, s.xx, s.xy, s.yy, s.errors = s.count+1, s.x+x, s.y+y, s.xx+x*x, s.xy+x*y, s.yy+y*y, s.errors+(x-y)*(x-y)
				if y < s.least || y > s.most {
					s.least, s.most = min(s.least, y), max(s.most, y)
				}
			}
		}
	}
	return s
}

// ssim is the structural similarity of Wang, Bovik, Sheikh and Simoncelli (2004), in a uniform window.
func ssim(bands []pairSums) raster.Operator {
	const reach, side, n = 3, 7, 49
	return raster.Operator{Reach: reach, Bands: len(bands), Apply: func(in, out *raster.Tile) {
		type sums struct{ x, y, squares, xy float64 }
		columns := make([]sums, in.Rect.Dx())
		for band, whole := range bands {
			span := whole.most - whole.least
			c1, c2 := 0.01*0.01*span*span, 0.03*0.03*span*span
			for row := out.Rect.Min.Y; row < out.Rect.Max.Y; row++ {
				clear(columns)
				for near := row - reach; near <= row+reach; near++ {
					guesses := in.Row(band, near)
					for i, value := range in.Row(len(bands)+band, near) {
						x, y, c := float64(guesses[i]), float64(value), &columns[i]
						*c = sums{c.x + x, c.y + y, c.squares + x*x + y*y, c.xy + x*y}
					}
				}
				values := out.Row(band, row)
				for i := range values {
					var s sums
					for _, c := range columns[i : i+side] {
						s = sums{s.x + c.x, s.y + c.y, s.squares + c.squares, s.xy + c.xy}
					}
					product, squares := s.x*s.y/(n*n), (s.x*s.x+s.y*s.y)/(n*n)
					covariance, variances := (s.xy-n*product)/(n-1), (s.squares-n*squares)/(n-1)
					values[i] = float32((2*product + c1) * (2*covariance + c2) / ((squares + c1) * (variances + c2)))
				}
			}
		}
	}}
}

func means(ctx context.Context, img raster.Image, opts raster.Options) ([]float64, error) {
	whole, err := shrink(ctx, img, max(img.Grid().Width, img.Grid().Height), opts)
	means := make([]float64, img.Bands())
	for band := range means {
		means[band] = whole.at(band, image.Point{})
	}
	return means, err
}
