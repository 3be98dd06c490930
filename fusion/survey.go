package fusion

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"image"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"elasticd.io/elasticd/fusion/estarfm"
	"elasticd.io/elasticd/fusion/raster"
)

// sampledPixels are enough to tell an image's units.
const sampledPixels = 2000

// findings are what a pass over the whole of the inputs tells.
type findings struct {
	calibration
	Spreads []estarfm.Spread
	// Digests identify the pixels of each input.
	Digests []uint64
}

// recipe changes with anything about the inputs that changes a date's pixels.
func (f *findings) recipe(date int) string {
	own := estarfm.FirstDate + date
	return fmt.Sprint(f.Low, f.High, f.Digests[:estarfm.FirstDate], f.Digests[own], f.Units[:estarfm.FirstDate], f.Units[own])
}

// survey reads all inputs. The first shard to do so leaves its findings for the others.
func (j Job) survey(ctx context.Context, in *inputs) (*findings, error) {
	saved, found := j.savedSurvey(), &findings{}
	if text, err := os.ReadFile(saved); err == nil && json.Unmarshal(text, found) == nil {
		return found, nil
	}
	found, pixels, err := j.measure(ctx, in)
	if err != nil {
		return nil, err
	}
	for date, spread := range found.Spreads {
		if both, one := spread.Pixels(); both+one == 0 {
			return nil, j.nothingOverlaps(j.Dates[date], len(pixels) > 0)
		}
	}
	if found.calibration, err = j.calibrate(in.files, pixels); err != nil || saved == "" {
		return found, err
	}
	text, err := json.Marshal(found)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(saved), 0o777); err != nil {
		return nil, err
	}
	return found, renameio.WriteFile(saved, text, 0o666)
}

// savedSurvey is a path that changes with the inputs. It is empty unless this is a shard that reads plain files.
func (j Job) savedSurvey() string {
	if j.Shard.Whole() {
		return ""
	}
	key := fmt.Sprint(j.sources(), j.Range, j.Background, j.Units)
	for _, path := range raster.Sources(j.paths()...) {
		info, err := os.Stat(path)
		if err != nil || strings.EqualFold(filepath.Ext(path), ".vrt") {
			return ""
		}
		key += fmt.Sprint(" ", info.Size(), info.ModTime().UnixNano())
	}
	return filepath.Join(raster.PartsFolder(j.Dates[0].Out), fmt.Sprintf("survey-%.8x.json", sha256.Sum256([]byte(key))))
}

// measure also samples all bands of some pixels where a pair is clear.
func (j Job) measure(ctx context.Context, in *inputs) (found *findings, pixels [][]float32, err error) {
	type measured struct {
		spreads   []estarfm.Spread
		checksums []uint32
		pixels    [][]float32
	}
	found = &findings{Spreads: make([]estarfm.Spread, len(j.Dates)), Digests: make([]uint64, len(in.files))}
	// Rounding depends on the tiles, so these are never the user's.
	opts := j.step("measuring")
	opts.Tile = image.Point{}
	// An odd step does not keep to the same columns of every tile.
	step := in.grid().Width*in.grid().Height/sampledPixels | 1
	err = raster.Reduce(ctx, raster.Stack(in.images...), opts, func(tile *raster.Tile) (m measured) {
		spreads, pairs := estarfm.Measure(tile, in.bands())
		for input := range in.files {
			m.checksums = append(m.checksums, tile.Select(input*in.bands(), in.bands()).Checksum())
		}
		return measured{spreads, m.checksums, samplePixels(tile, pairs, step)}
	}, func(m measured) {
		for date, spread := range m.spreads {
			found.Spreads[date].Add(spread)
		}
		for input, checksum := range m.checksums {
			const oddMultiplier = 0x9e3779b97f4a7c15
			found.Digests[input] = (found.Digests[input] + uint64(checksum)) * oddMultiplier
		}
		pixels = append(pixels, m.pixels...)
	})
	return found, pixels, err
}

// samplePixels takes a pixel from any tile that has a clear one.
func samplePixels(tile *raster.Tile, pairs [2][]uint8, step int) (pixels [][]float32) {
	for at := 0; at < len(pairs[0]); at++ {
		if pairs[0][at]|pairs[1][at] == 0 {
			continue
		}
		pixel := make([]float32, tile.Bands)
		for band := range pixel {
			pixel[band] = tile.Row(band, tile.Rect.Min.Y+at/tile.Rect.Dx())[at%tile.Rect.Dx()]
		}
		pixels, at = append(pixels, pixel), at+step-1
	}
	return pixels
}

func (j Job) nothingOverlaps(date Date, pairsAreClear bool) error {
	named := func(paths ...string) string {
		return strings.Join(slices.DeleteFunc(paths, func(path string) bool { return path == "" }), ", ")
	}
	const advice = "check with gdalinfo that they overlap, and that masks are 0 where the sky is clear"
	first, second := named(j.Pairs[0].Fine, j.Pairs[0].Coarse, j.Pairs[0].Clouds), named(j.Pairs[1].Fine, j.Pairs[1].Coarse, j.Pairs[1].Clouds)
	if pairsAreClear {
		return fmt.Errorf("no pixel is clear both in %s and in a pair (%s; %s): %s", named(date.Coarse, date.Clouds), first, second, advice)
	}
	return fmt.Errorf("no pixel is clear in all of %s, nor in all of %s: %s", first, second, advice)
}
