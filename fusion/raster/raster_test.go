package raster_test

import (
	"context"
	"errors"
	"image"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/airbusgeo/godal"

	"elasticd.io/elasticd/fusion/raster"
)

var grid = raster.Grid{Width: 70, Height: 50, Transform: [6]float64{500_000, 30, 0, 4_000_000, 0, -30}, CRS: "EPSG:32633"}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func paint(g raster.Grid, bands int, value func(band, x, y int) float32) raster.Image {
	return raster.Generate(g, bands, func(tile *raster.Tile) error {
		for band := range bands {
			for y := tile.Rect.Min.Y; y < tile.Rect.Max.Y; y++ {
				for x := tile.Rect.Min.X; x < tile.Rect.Max.X; x++ {
					tile.Row(band, y)[x-tile.Rect.Min.X] = value(band, x, y)
				}
			}
		}
		return nil
	})
}

var ramp = paint(grid, 2, func(band, x, y int) float32 { return float32(band*10000 + 100*y + x) })

func open(t *testing.T, path string) *raster.File {
	t.Helper()
	file, err := raster.Open(path)
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	return file
}

func save(t *testing.T, img raster.Image, format raster.Format) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "image.tif")
	must(t, raster.Write(t.Context(), img, path, format, raster.Options{}))
	return path
}

func whole(t *testing.T, img raster.Image) *raster.Tile {
	t.Helper()
	tile, err := raster.Load(img, img.Grid().Rect())
	must(t, err)
	return tile
}

func TestChainedOperatorsSeeAcrossTilesAndStrips(t *testing.T) {
	shift := raster.PerWindow(3, 1, func(w raster.Window, out []float32) { out[0] = w.At(0, 3, -2) })
	double := raster.PerPixel(1, func(in, out []float32) { out[0] = 2 * in[0] })
	for _, opts := range []raster.Options{{Threads: 1}, {Threads: 5, Tile: image.Pt(4, 3)}, {Tile: image.Pt(grid.Width, 1)}} {
		path := filepath.Join(t.TempDir(), "out.tif")
		must(t, raster.Write(t.Context(), double.On(shift.On(shift.On(ramp))), path, raster.Format{}, opts))
		out := whole(t, open(t, path))
		for y := range grid.Height {
			for x, got := range out.Row(0, y) {
				if inside := x+6 < grid.Width && y >= 4; raster.Valid(got) != inside || inside && got != float32(2*(100*(y-4)+x+6)) {
					t.Fatalf("%+v: got %v at (%d, %d)", opts, got, x, y)
				}
			}
		}
	}
}

func TestReduceFoldsInOrderWithFewTilesInFlight(t *testing.T) {
	var inFlight atomic.Int32
	last := image.Pt(-1, 0)
	must(t, raster.Reduce(t.Context(), ramp, raster.Options{Threads: 2, Tile: image.Pt(5, 5)}, func(tile *raster.Tile) image.Point {
		if count := inFlight.Add(1); count > 6 {
			t.Errorf("%d tiles are in flight", count)
		}
		return tile.Rect.Min
	}, func(at image.Point) {
		if inFlight.Add(-1); at.Y < last.Y || at.Y == last.Y && at.X <= last.X {
			t.Errorf("%v came after %v", at, last)
		}
		last = at
	}))
	if last != image.Pt(65, 45) {
		t.Errorf("the last tile was at %v", last)
	}
}

func TestDataNeverTurnsIntoNoData(t *testing.T) {
	values := []float32{raster.NoData, -9999, -1e6, 1e6, 2.6}
	img := paint(raster.Grid{Width: len(values), Height: 1}, 1, func(_, x, _ int) float32 { return values[x] })
	for name, want := range map[string][4]float32{
		"Float32": {-9998.994, -1e6, 1e6, 2.6}, "int16": {-9999, -32767, 32767, 3}, "UInt16": {0, 0, 65534, 3}, "Byte": {0, 0, 254, 3},
	} {
		if got := whole(t, open(t, save(t, img, raster.Format{Type: name}))).Row(0, 0); raster.Valid(got[0]) || [4]float32(got[1:]) != want {
			t.Errorf("%s: got %v, want nodata and %v", name, got, want)
		}
	}
}

func TestFilesAreTiledCompressedAndPlaced(t *testing.T) {
	for _, cog := range []bool{false, true} {
		format := raster.Format{COG: cog, Names: []string{"red", "<nir>"}, Units: []raster.Units{raster.AsStored, {Scale: 0.5, Offset: -1}}}
		path := save(t, ramp, format)
		file := open(t, path)
		dataset, err := godal.Open(path)
		must(t, err)
		structure := dataset.Metadatas(godal.Domain("IMAGE_STRUCTURE"))
		if structure["COMPRESSION"] != "DEFLATE" || (structure["LAYOUT"] == "COG") != cog || dataset.Structure().BlockSizeY < 256 {
			t.Errorf("COG %t: got %v", cog, structure)
		}
		if got := file.Grid(); got.Transform != grid.Transform || !strings.Contains(got.CRS, "32633") || file.Names[1] != "<nir>" || file.Units[1] != format.Units[1] {
			t.Errorf("COG %t: got %+v", cog, file)
		}
		if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 || whole(t, file).Checksum() != whole(t, ramp).Checksum() {
			t.Errorf("COG %t: the pixels differ, or the folder holds more: %v", cog, entries)
		}
		must(t, dataset.Close())
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path := save(t, ramp, raster.Format{})
	broken := raster.Generate(grid, 1, func(*raster.Tile) error { return os.ErrDeadlineExceeded })
	if err := raster.Write(t.Context(), broken, path, raster.Format{}, raster.Options{}); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v", err)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 || whole(t, open(t, path)).Checksum() != whole(t, ramp).Checksum() {
		t.Errorf("the old file changed, or the folder holds more: %v", entries)
	}
}

func TestMasksAndAlphaHidePixels(t *testing.T) {
	source, err := godal.Open(save(t, paint(grid, 2, func(band, x, _ int) float32 { return float32(7 + band*(255*min(x, 1)-7)) }), raster.Format{Type: "Int16"}))
	must(t, err)
	defer source.Close()
	for name, switches := range map[string]string{"mask": "-b 1 -mask 2", "alpha": "-colorinterp_2 alpha", "ENVI": "-b 1 -mask 2 -of ENVI"} {
		path := filepath.Join(t.TempDir(), "masked")
		copied, err := source.Translate(path, strings.Fields("-a_nodata none "+switches))
		must(t, errors.Join(err, copied.Close()))
		if got := whole(t, open(t, path)); got.Bands != 1 || raster.Valid(got.At(0, 0, 3)) || got.At(0, 1, 3) != 7 {
			t.Errorf("%s: got %d bands, and %v", name, got.Bands, got.Row(0, 3)[:2])
		}
	}
}

func TestAWarpBlendsNoGapIn(t *testing.T) {
	coarseGrid := grid
	coarseGrid.Width, coarseGrid.Height, coarseGrid.Transform[1], coarseGrid.Transform[5] = 6, 5, 300, -300
	coarse := open(t, save(t, paint(coarseGrid, 2, func(band, x, y int) float32 {
		if band == 1 && x == 2 && y == 2 {
			return raster.NoData
		}
		return float32(100 + 10*x*(1-band))
	}), raster.Format{}))
	warped, _, err := coarse.Like(open(t, save(t, ramp, raster.Format{})))
	must(t, err)
	got := whole(t, warped)
	if got.At(0, 20, 3) != 115.5 || raster.Valid(got.At(1, 25, 25)) || got.At(1, 31, 25) != 100 || raster.Valid(got.At(0, 65, 3)) {
		t.Errorf("got %v inside, %v in the gap, %v beside it and %v outside", got.At(0, 20, 3), got.At(1, 25, 25), got.At(1, 31, 25), got.At(0, 65, 3))
	}
}

func TestWarpsAgreeWithGDALs(t *testing.T) {
	waves := func(_, x, y int) float32 {
		return float32(1000 + 100*math.Sin(float64(x)/9) + 100*math.Cos(float64(y)/7))
	}
	for name, c := range map[string]struct {
		source, target raster.Grid
		tolerance      float64
	}{
		"coarser and partly outside": {raster.Grid{Width: 9, Height: 9, Transform: [6]float64{500_107, 250, 0, 4_000_500, 0, -200}, CRS: grid.CRS}, grid, 0.01},
		"rotated":                    {raster.Grid{Width: 60, Height: 60, Transform: [6]float64{498_001, 90, 20, 4_001_003, 20, -90}, CRS: grid.CRS}, grid, 0.01},
		"in degrees":                 {raster.Grid{Width: 50, Height: 50, Transform: [6]float64{14.95, 0.004, 0, 36.2, 0, -0.004}, CRS: "EPSG:4326"}, grid, 0.01},
		"finer":                      {raster.Grid{Width: 300, Height: 300, Transform: [6]float64{499_700, 10, 0, 4_000_300, 0, -10}, CRS: grid.CRS}, grid, 2.5},
		"across the date line": {
			raster.Grid{Width: 720, Height: 100, Transform: [6]float64{-180, 0.5, 0, 0, 0, -0.5}, CRS: "EPSG:4326"},
			raster.Grid{Width: 70, Height: 50, Transform: [6]float64{810_000, 300, 0, 8_140_000, 0, -300}, CRS: "EPSG:32760"}, 0.01,
		},
		"from 0 to 360": {
			raster.Grid{Width: 720, Height: 100, Transform: [6]float64{0, 0.5, 0, 50, 0, -0.5}, CRS: "EPSG:4326"},
			raster.Grid{Width: 70, Height: 50, Transform: grid.Transform, CRS: "EPSG:32614"}, 0.01,
		},
	} {
		sourcePath, targetPath := save(t, paint(c.source, 1, waves), raster.Format{}), save(t, paint(c.target, 1, func(_, _, _ int) float32 { return raster.NoData }), raster.Format{})
		source, err := godal.Open(sourcePath)
		must(t, err)
		target, err := godal.Open(targetPath, godal.Update())
		must(t, err)
		switches := "-r bilinear -et 0"
		if name != "finer" {
			switches += " -wo XSCALE=1 -wo YSCALE=1 -wo SOURCE_EXTRA=1000"
		}
		must(t, errors.Join(target.WarpInto([]*godal.Dataset{source}, strings.Fields(switches)), target.Close(), source.Close()))
		theirs := open(t, targetPath)
		ours, _, err := open(t, sourcePath).Like(theirs)
		must(t, err)
		got, want := whole(t, ours), whole(t, theirs)
		for i := range 70 * 50 {
			if a, b := got.At(0, i%70, i/70), want.At(0, i%70, i/70); raster.Valid(a) != raster.Valid(b) || math.Abs(float64(a-b)) > c.tolerance || i == 30*70+30 && !raster.Valid(a) {
				t.Fatalf("%s: got %v at (%d, %d), and GDAL %v", name, a, i%70, i/70, b)
			}
		}
	}
}

func TestPartsResumeAndSurviveDamage(t *testing.T) {
	path, opts := filepath.Join(t.TempDir(), "out.tif"), raster.Options{Threads: 1, Tile: image.Pt(10, 10)}
	compute := func(ctx context.Context, recipe string, share raster.Shard) (int, error) {
		parts, err := raster.NewParts(path, grid, 2, raster.Format{}, recipe, opts)
		must(t, err)
		return raster.Compute(ctx, ramp, []*raster.Parts{parts}, share, opts)
	}
	merge := func(want string) {
		t.Helper()
		parts, err := raster.OpenParts(path)
		if err == nil {
			err = parts.Merge(t.Context(), opts)
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
	merge("run the shards first")
	_, err := compute(t.Context(), "a", raster.Shard{Index: 1, Count: 5})
	must(t, err)
	merge("lacks 28 of its 35 tiles")
	if resumed, err := compute(t.Context(), "a", raster.Shard{}); resumed != 7 || err != nil {
		t.Fatalf("resumed %d tiles: %v", resumed, err)
	}
	saved, _ := filepath.Glob(path + ".parts/*/10-10")
	must(t, os.WriteFile(saved[0], make([]byte, 804), 0o600))
	merge("damaged")
	if resumed, err := compute(t.Context(), "a", raster.Shard{}); resumed != 34 || err != nil {
		t.Fatalf("resumed %d tiles: %v", resumed, err)
	}
	merge("")
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 || whole(t, open(t, path)).Checksum() != whole(t, ramp).Checksum() {
		t.Errorf("the pixels differ, or the folder holds more: %v", entries)
	}
	for _, recipe := range []string{"a", "b"} {
		if resumed, err := compute(t.Context(), recipe, raster.Shard{}); resumed != 0 || err != nil {
			t.Fatalf("recipe %s resumed %d tiles: %v", recipe, resumed, err)
		}
	}
	merge("2 different sets")
}
