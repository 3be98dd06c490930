package estarfm

import (
	"context"
	"image"
	"math"
	"math/rand/v2"
	"testing"

	"elasticd.io/elasticd/fusion/raster"
)

// randomCase has patches of land, with gaps, and values that are whole, fractional, signed or far apart.
func randomCase(seed uint64, width, height int) (Model, *raster.Tile) {
	random := rand.New(rand.NewPCG(seed, 0))
	model := Model{Bands: 1 + random.IntN(7), Reach: 1 + random.IntN(12), Low: 900, High: 5000}
	dates, gaps, whole := 1+random.IntN(3), []float64{0, 0, 0.01, 0.1}[random.IntN(4)], random.IntN(2) == 0
	scale := []float64{1, 1, -1, 40}[random.IntN(4)]
	model.Low, model.High = min(scale*model.Low, scale*model.High), max(scale*model.High, 4000)
	in := raster.NewTile(image.Rect(0, 0, width, height), (FirstDate+dates)*model.Bands)
	for band := range in.Bands {
		season, constant := 600*random.Float64(), band == 0 && seed%5 == 0
		for y := range height {
			for x := range width {
				value := scale * (800 + season + float64(band%model.Bands*400+(x/7+y/5)%3*500) + 150*random.Float64())
				switch {
				case random.Float64() < gaps/float64(model.Bands):
					value = math.NaN()
				case constant:
					value = 700
				case whole:
					value = math.Round(value)
				}
				in.Row(band, y)[x] = float32(value)
			}
		}
	}
	spreads, _ := Measure(in, model.Bands)
	units := make([]raster.Units, model.Bands)
	fill(units, raster.AsStored)
	for _, spread := range spreads {
		model.Dates = append(model.Dates, spread.Thresholds(1+4*float64(seed%3)/2, [2][]raster.Units{units, units}))
	}
	return model, in
}

func run(model Model, k kernel, in *raster.Tile, tile image.Point) *raster.Tile {
	predicted := model.operator(k).On(raster.InMemory(raster.Grid{Width: in.Rect.Dx(), Height: in.Rect.Dy()}, in))
	out := raster.NewTile(in.Rect, predicted.Bands())
	if err := raster.Render(context.Background(), predicted, out, raster.Options{Tile: tile}); err != nil {
		panic(err)
	}
	return out
}

func TestEveryKernelAndTilingGivesTheSameBits(t *testing.T) {
	for seed := range uint64(60) {
		model, in := randomCase(seed, 1+int(seed*13%70), 1+int(seed*7%50))
		want := run(model, portable, in, in.Rect.Size()).Checksum()
		for _, tile := range []image.Point{in.Rect.Size(), {3 + int(seed%29), 2 + int(seed%17)}} {
			if got := run(model, fastestKernel(), in, tile).Checksum(); got != want {
				t.Errorf("seed %d, tiles of %v: the pixels differ from the portable kernel's", seed, tile)
			}
		}
	}
}

func TestPredictionsFollowThePlainModel(t *testing.T) {
	for seed := range uint64(60) {
		model, in := randomCase(seed, 40, 30)
		out, random := run(model, fastestKernel(), in, image.Pt(23, 17)), rand.New(rand.NewPCG(seed, 1))
		for range 100 {
			date, band, x, y := random.IntN(len(model.Dates)), random.IntN(model.Bands), random.IntN(40), random.IntN(30)
			got, want := float64(out.At(date*model.Bands+band, x, y)), plain{model, in, date}.predict(band, x, y)
			if math.IsNaN(got) != math.IsNaN(want) || math.Abs(got-want) > 1e-6*model.High {
				t.Fatalf("seed %d, date %d, band %d at (%d, %d): got %v, want %v", seed, date, band, x, y, got, want)
			}
		}
	}
}

func TestAFullBlockOfDistinctValuesHasKeysEnough(t *testing.T) {
	const width, height, reach = 256 + 400, 128 + 400, 200
	in, random := raster.NewTile(image.Rect(0, 0, width, height), FirstDate+1), rand.New(rand.NewPCG(1, 1))
	for _, row := range in.Rows() {
		for x := range row {
			row[x] = random.Float32()
		}
	}
	const threshold = 0.1
	b := &block{Model: Model{Bands: 1, Reach: reach, High: 1, Dates: []Thresholds{{{threshold, threshold}}}}}
	b.load(in, in.Rect.Inset(reach))
	b.prepare(0, []int{0})
	plane := b.keys.bands[0]
	for range 50 {
		target := b.cell(reach+random.IntN(256), reach+random.IntN(128))
		s := b.keys.spansOf(target)[0]
		for cell, key := range plane.keys {
			want := b.valid[cell] != 0 && math.Abs(float64(plane.values[cell])-float64(plane.values[target])) < threshold
			if got := key+uint16(s.shift) <= uint16(s.width); got != want {
				t.Fatalf("%v and %v: similar is %t", plane.values[cell], plane.values[target], got)
			}
		}
	}
}

func TestSignificanceTurnsAtTheCriticalValue(t *testing.T) {
	for n, limit := range map[int]float64{6: 0.331756401, 20: 0.097347974, 100: 0.019262346, 2601: 0.000738540} {
		if significant(limit-2e-9, n) || !significant(limit+2e-9, n) || significant(limit/2, n) || !significant(1, n) || significant(math.NaN(), n) {
			t.Errorf("%d pixels: the test does not turn at %v", n, limit)
		}
	}
}

func TestSpreadsOfTilesAddUpToTheWhole(t *testing.T) {
	model, in := randomCase(3, 50, 40)
	whole, _ := Measure(in, model.Bands)
	var sum Spread
	for _, area := range raster.Areas(in.Rect, image.Pt(7, 9)) {
		part, _ := Measure(in.Crop(area), model.Bands)
		sum.Add(part[0])
	}
	for basis := range sum {
		for i, got := range sum[basis] {
			if want := whole[0][basis][i]; got.Count != want.Count || math.Abs(got.Squares-want.Squares) > 1e-9*want.Squares {
				t.Errorf("basis %d, band %d: got %v, want %v", basis, i, got, want)
			}
		}
	}
}
