package cli_test

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/airbusgeo/godal"

	"elasticd.io/elasticd/fusion/cli"
	"elasticd.io/elasticd/fusion/raster"
)

// fuseSample is completed by later flags, which replace its own, and by --coarse and --out.
const fuseSample = "fuse --window 15 --fine1 fine1.tif --coarse1 coarse1.tif --fine2 fine2.tif --coarse2 coarse2.tif "

// desk is a test that works in a folder of its own.
type desk struct{ *testing.T }

func newDesk(t *testing.T, sampleFlags string) desk {
	t.Chdir(t.TempDir())
	d := desk{t}
	d.run("sample . --size 160x130 " + sampleFlags)
	return d
}

func (d desk) try(line string) (string, error) {
	var out bytes.Buffer
	cmd := cli.New()
	cmd.SetArgs(strings.Fields(line))
	cmd.SetOut(&out)
	cmd.SetErr(&out)
	err := cmd.ExecuteContext(d.Context())
	return out.String(), err
}

func (d desk) run(line string) string {
	d.Helper()
	out, err := d.try(line)
	d.must(err)
	return out
}

func (d desk) refuses(line string, words ...string) {
	d.Helper()
	_, err := d.try(line)
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			d.Errorf("%s: got %v, want an error with %q", line, err, word)
		}
	}
}

func (d desk) must(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

// read gives values after their scale and offset.
func (d desk) read(path string) *raster.Tile {
	d.Helper()
	file, err := raster.Open(path)
	d.must(err)
	defer file.Close()
	tile, err := raster.Load(raster.Converted(file, file.Units), file.Grid().Rect())
	d.must(err)
	return tile
}

// edit copies a file, with other values.
func (d desk) edit(from, to string, format raster.Format, change func(value float32, band, x, y int) float32) {
	d.Helper()
	file, err := raster.Open(from)
	d.must(err)
	defer file.Close()
	tile := d.read(from)
	for band := range tile.Bands {
		for y := range tile.Rect.Dy() {
			for x, value := range tile.Row(band, y) {
				tile.Row(band, y)[x] = change(value, band, x, y)
			}
		}
	}
	d.must(raster.Write(d.Context(), raster.InMemory(file.Grid(), tile), to, format, raster.Options{}))
}

// gdal runs gdal_translate, or gdalwarp if there is a target CRS.
func (d desk) gdal(from, to, switches string) {
	d.Helper()
	source, err := godal.Open(from)
	d.must(err)
	defer source.Close()
	var copied *godal.Dataset
	if strings.Contains(switches, "-t_srs") {
		copied, err = source.Warp(to, strings.Fields(switches))
	} else {
		copied, err = source.Translate(to, strings.Fields(switches), godal.SkipWarnings)
	}
	d.must(err)
	d.must(copied.Close())
}

// gap gives the largest and the root-mean-square difference of scale × a from b. Nodata in only one is an infinite gap.
func (d desk) gap(a string, scale float64, b string) (largest, rms float64) {
	d.Helper()
	first, second := d.read(a), d.read(b)
	for band := range first.Bands {
		for y := range first.Rect.Dy() {
			for x, value := range first.Row(band, y) {
				if other := second.At(band, x, y); raster.Valid(value) != raster.Valid(other) {
					return math.Inf(1), math.Inf(1)
				} else if gap := math.Abs(scale*float64(value) - float64(other)); raster.Valid(value) {
					largest, rms = max(largest, gap), rms+gap*gap
				}
			}
		}
	}
	return largest, math.Sqrt(rms / float64(first.Bands*first.Rect.Dx()*first.Rect.Dy()))
}

func (d desk) same(a string, scale float64, b string, tolerance float64) {
	d.Helper()
	if largest, _ := d.gap(a, scale, b); largest > tolerance {
		d.Errorf("%s is up to %g from %s", a, largest, b)
	}
}

func (d desk) near(a string, scale float64, b string, tolerance float64) {
	d.Helper()
	if _, rms := d.gap(a, scale, b); rms > tolerance {
		d.Errorf("%s is %g from %s, in root mean square", a, rms, b)
	}
}
