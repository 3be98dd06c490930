package detect

import (
	"image"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"elasticd.io/elasticd/fusion/raster"
)

func picture(width, height int, value func(x, y int) float32) (*raster.Tile, raster.Image) {
	pixels := raster.NewTile(image.Rect(0, 0, width, height), 1)
	for y := range height {
		for x := range width {
			pixels.Row(0, y)[x] = value(x, y)
		}
	}
	return pixels, raster.InMemory(raster.Grid{Width: width, Height: height}, pixels)
}

func TestSobelOfASlopeIsEightTimesIt(t *testing.T) {
	_, img := picture(9, 9, func(x, y int) float32 {
		if x == 6 && y == 6 {
			return raster.NoData
		}
		return float32(3*x - 4*y)
	})
	edges, _ := raster.Load(Sobel(img), img.Grid().Rect())
	for y := range 9 {
		for x, got := range edges.Row(0, y) {
			if blind := min(x, y) == 0 || max(x, y) == 8 || min(x, y) >= 5; raster.Valid(got) == blind || !blind && got != 40 {
				t.Errorf("got %v at (%d, %d)", got, x, y)
			}
		}
	}
}

func TestCirclesAreFoundAcrossTilesAndSquaresAreNot(t *testing.T) {
	noise := rand.New(rand.NewPCG(1, 1))
	_, img := picture(200, 120, func(x, y int) float32 {
		bright, dark, square := math.Hypot(float64(x-50), float64(y-40)) <= 20, math.Hypot(float64(x-150), float64(y-80)) <= 12, max(x-110, 110-x, y-30, 30-y) <= 15
		return 10*noise.Float32() + map[bool]float32{true: 100}[bright || square] - map[bool]float32{true: 100}[dark]
	})
	for _, tile := range []image.Point{{200, 120}, {37, 23}} {
		found, err := Circles(t.Context(), img, 8, 25, 0.8, raster.Options{Tile: tile})
		if err != nil || len(found) != 2 || found[0] != (Circle{50, 40, 20, found[0].Score}) || found[1] != (Circle{150, 80, 12, found[1].Score}) {
			t.Errorf("tiles of %v: got %v, %v", tile, found, err)
		}
	}
}

// BenchmarkSobel reports the framework's time over that of a loop on the whole image, both in memory and on one thread.
func BenchmarkSobel(b *testing.B) {
	const side = 4096
	pixels, img := picture(side, side, func(x, y int) float32 { return float32(x * y % 1000) })
	out := raster.NewTile(pixels.Rect, 1)
	var byHand, byFramework time.Duration
	for b.Loop() {
		started := time.Now()
		for y := 1; y < side-1; y++ {
			above, level, below, row := pixels.Row(0, y-1), pixels.Row(0, y), pixels.Row(0, y+1), out.Row(0, y)
			for x := 1; x < side-1; x++ {
				dx := above[x+1] - above[x-1] + 2*(level[x+1]-level[x-1]) + below[x+1] - below[x-1]
				dy := below[x-1] - above[x-1] + 2*(below[x]-above[x]) + below[x+1] - above[x+1]
				row[x] = float32(math.Sqrt(float64(dx*dx + dy*dy)))
			}
		}
		byHand += time.Since(started)
		started = time.Now()
		if err := raster.Render(b.Context(), Sobel(img), out, raster.Options{Threads: 1}); err != nil {
			b.Fatal(err)
		}
		byFramework += time.Since(started)
	}
	b.ReportMetric(float64(byFramework)/float64(byHand), "framework/loop")
}
