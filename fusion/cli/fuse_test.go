package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"elasticd.io/elasticd/fusion/raster"
)

var sampleFiles = []string{"fine1", "coarse1", "fine2", "coarse2", "coarse"}

func linear(scale, offset float32) func(float32, int, int, int) float32 {
	return func(value float32, _, _, _ int) float32 { return value*scale + offset }
}

func TestFusionBeatsEitherBaseDate(t *testing.T) {
	for _, bands := range []string{"1", "3", "6"} {
		d := newDesk(t, "--bands "+bands)
		d.run(fuseSample + "--window 51 --coarse coarse.tif --out fused.tif")
		_, first := d.gap("fine1.tif", 1, "truth.tif")
		_, second := d.gap("fine2.tif", 1, "truth.tif")
		d.near("fused.tif", 1, "truth.tif", min(first, second)/3)
	}
}

func TestPixelsDoNotDependOnTilesThreadsShardsOrOtherDates(t *testing.T) {
	d := newDesk(t, "")
	d.gdal("coarse.tif", "lonlat.tif", "-t_srs EPSG:4326")
	d.edit("fine1.tif", "fine1.tif", raster.Format{}, func(value float32, _, x, y int) float32 {
		return map[bool]float32{true: raster.NoData, false: value * 1.0001}[(x/9+y/7)%11 == 0]
	})
	d.run(fuseSample + "--coarse lonlat.tif --out want.tif --threads 1 --tile 160x130")
	for _, flags := range []string{"--threads 3 --tile 17x29", "--tile 160x5", ""} {
		d.run(fuseSample + "--coarse lonlat.tif --out got.tif " + flags)
		d.same("got.tif", 1, "want.tif", 0)
	}
	for _, shards := range []int{3, 40} {
		for i := range shards {
			d.refuses("merge sharded.tif", "shards")
			d.run(fuseSample + fmt.Sprintf("--coarse lonlat.tif --out sharded.tif --tile 32 --shard %d/%d", i+1, shards))
		}
		d.run("merge sharded.tif")
		d.same("sharded.tif", 1, "want.tif", 0)
	}

	line := fuseSample + "--out many-{}.tif --coarse lonlat.tif"
	for date := range 9 {
		d.edit("coarse.tif", fmt.Sprint(date, ".tif"), raster.Format{}, linear(1+float32(date)/100, 0))
		line += fmt.Sprint(" ", date, ".tif")
	}
	d.run(line)
	d.same("many-lonlat.tif", 1, "want.tif", 0)
	for _, date := range []string{"3.tif", "8.tif"} {
		d.run(fuseSample + "--out alone.tif --coarse " + date)
		d.same("many-"+date, 1, "alone.tif", 0)
	}
}

func TestARunResumesOnlyWithTheSameInputs(t *testing.T) {
	d := newDesk(t, "")
	const line = fuseSample + "--coarse coarse.tif --tile 32 --out "
	d.run(line + "out.tif --shard 1/5")
	if out := d.run(line + "out.tif"); !strings.Contains(out, "5 tiles were done") {
		t.Errorf("got %s", out)
	}
	d.run(line + "out.tif --shard 1/5")
	d.edit("coarse.tif", "coarse.tif", raster.Format{}, linear(1, 50))
	d.run(line + "out.tif")
	d.run(line + "want.tif")
	d.same("out.tif", 1, "want.tif", 0)
	if _, err := os.Stat("out.tif.parts"); err == nil {
		t.Error("the parts are left")
	}
}

func TestInputsAsUsersHaveThem(t *testing.T) {
	d := newDesk(t, "")
	d.run(fuseSample + "--coarse coarse.tif --out want.tif")
	fuse := func(flags string) { t.Helper(); d.run(fuseSample + "--coarse coarse.tif --out got.tif " + flags) }
	everyFile := func(prefix string) string {
		return fmt.Sprintf("fuse --window 15 --fine1 %sfine1.tif --coarse1 %[1]scoarse1.tif --fine2 %[1]sfine2.tif --coarse2 %[1]scoarse2.tif --coarse %[1]scoarse.tif --out got.tif", prefix)
	}
	for _, name := range sampleFiles {
		d.edit(name+".tif", "fraction-"+name+".tif", raster.Format{}, linear(1e-4, 0))
		d.gdal(name+".tif", "landsat-"+name+".tif", "-ot UInt16 -a_nodata 0 -scale -2000 750 0 10000 -a_scale 0.0000275 -a_offset -0.2")
	}
	d.run(everyFile("fraction-"))
	d.near("got.tif", 1e4, "want.tif", 0.1)
	d.run(everyFile("fraction-") + " --type Int16")
	d.near("got.tif", 1e4, "want.tif", 0.4)
	d.run(everyFile("landsat-") + " --type UInt16")
	d.near("got.tif", 1e4, "want.tif", 3)

	d.gdal("fine1.tif", "tagged.tif", "-ot UInt16 -scale 0 1 1000 1001 -a_scale 0.0001 -a_offset -0.1")
	fuse("--fine1 tagged.tif --coarse2 fraction-coarse2.tif")
	d.near("got.tif", 1e4, "want.tif", 0.1)
	d.edit("fine2.tif", "sentinel.tif", raster.Format{}, linear(1, 1000))
	fuse("--fine2 sentinel.tif --units ./sentinel.tif=0.0001,-0.1")
	d.same("got.tif", 1, "want.tif", 0.01)

	for name, switches := range map[string]string{"envi.img": "-of ENVI", "order.vrt": "-b 3 -b 1 -b 2", "wide.tif": "-srcwin -20 -5 300 200", "double.tif": "-ot Float64"} {
		d.gdal("fine2.tif", name, switches)
		fuse("--fine2 " + name)
		d.same("got.tif", 1, "want.tif", 0)
	}
	d.gdal("coarse1.tif", "sinusoidal.tif", "-t_srs ESRI:54008 -tr 60 60 -r bilinear")
	fuse("--coarse1 sinusoidal.tif")
	d.near("got.tif", 1, "want.tif", 25)
}

func TestGapsAreHonouredHoweverTheyAreMarked(t *testing.T) {
	d := newDesk(t, "")
	cloudy := func(x, y int) bool { return x >= 40 && x < 70 && y < 30 }
	under := func(mark float32, band int) func(float32, int, int, int) float32 {
		return func(value float32, b, x, y int) float32 {
			return map[bool]float32{true: mark, false: value}[b == band && cloudy(x, y)]
		}
	}
	d.edit("fine1.tif", "tagged.tif", raster.Format{Type: "UInt16"}, under(raster.NoData, 2))
	if out := d.run(fuseSample + "--fine1 tagged.tif --coarse coarse.tif --out want.tif"); !strings.Contains(out, "4.3% from one, 0.0% nodata") {
		t.Errorf("got %s", out)
	}
	d.near("want.tif", 1, "truth.tif", 100)

	d.edit("fine1.tif", "untagged.tif", raster.Format{Type: "Int16"}, under(-9999, 1))
	d.edit("fine1.tif", "bright.tif", raster.Format{}, under(9000, 0))
	d.edit("fine1.tif", "fill.tif", raster.Format{Type: "Int16"}, under(-28672, 0))
	d.gdal("tagged.tif", "nan.tif", "-t_srs EPSG:32755 -ot Float32 -dstnodata nan -wo UNIFIED_SRC_NODATA=NO")
	d.gdal("nan.tif", "bare-nan.tif", "-a_nodata none")
	d.run("calc b1==9000 bright.tif --type Byte --out clouds.tif")
	d.gdal("clouds.tif", "clouds-tagged.tif", "-a_nodata 1 -outsize 200% 200%")
	for _, flags := range []string{"untagged.tif", "bare-nan.tif", "bright.tif --clouds1 clouds.tif", "bright.tif --clouds1 clouds-tagged.tif", "fill.tif --nodata -28672"} {
		d.run(fuseSample + "--coarse coarse.tif --out got.tif --fine1 " + flags)
		d.same("got.tif", 1, "want.tif", 0)
	}
	d.refuses(fuseSample+"--coarse coarse.tif --out got.tif --fine1 fill.tif", "fill.tif", "-28672", "--nodata")

	for _, flags := range []string{"--clouds clouds.tif", "--clouds1 clouds.tif --clouds2 clouds.tif"} {
		d.run(fuseSample + "--coarse coarse.tif --out got.tif " + flags)
		if got := d.read("got.tif"); raster.Valid(got.At(1, 69, 29)) || !raster.Valid(got.At(1, 70, 29)) {
			t.Errorf("%s: got %v at the edge of the cloud", flags, got.Row(1, 29)[69:71])
		}
	}
}

func TestSignedDataAndAConstantBand(t *testing.T) {
	d := newDesk(t, "")
	for _, name := range append([]string{"truth"}, sampleFiles...) {
		d.run(fmt.Sprintf("calc (nir-red)/(nir+red)-0.5 %s.tif --out index-%[1]s.tif", name))
		d.edit(name+".tif", name+".tif", raster.Format{}, func(value float32, band, _, _ int) float32 {
			return map[bool]float32{true: 500, false: value}[band == 0]
		})
	}
	d.run(fuseSample + "--coarse coarse.tif --out fused.tif")
	d.near("fused.tif", 1, "truth.tif", 70)
	const index = "fuse --fine1 index-fine1.tif --coarse1 index-coarse1.tif --fine2 index-fine2.tif --coarse2 index-coarse2.tif --coarse index-coarse.tif --out fused.tif"
	if out := d.run(index); !strings.Contains(out, "range -1 to 1") {
		t.Errorf("got %s", out)
	}
	d.near("fused.tif", 1, "index-truth.tif", 0.04)
	d.refuses(index+" --type UInt16", "Float32")
}

func TestBadInputIsNamed(t *testing.T) {
	d := newDesk(t, "")
	d.edit("fine2.tif", "sentinel.tif", raster.Format{}, linear(1, 1000))
	d.edit("coarse.tif", "shifted.tif", raster.Format{}, linear(1, 1300))
	d.edit("coarse.tif", "fraction.tif", raster.Format{}, linear(1e-4, 0))
	d.gdal("coarse.tif", "elsewhere.tif", "-a_ullr 900000 6000000 904800 5995680")
	d.gdal("coarse.tif", "two.tif", "-b 1 -b 2")
	d.gdal("coarse.tif", "unplaced.tif", "-co PROFILE=BASELINE")
	d.must(os.Remove("unplaced.tif.aux.xml"))
	d.gdal("fine2.tif", "short.tif", "")
	d.must(os.Truncate("short.tif", 60000))
	d.must(os.WriteFile("text.tif", []byte("not an image"), 0o600))
	for flags, words := range map[string][]string{
		"--coarse coarse.tif --fine2 sentinel.tif":   {"sentinel.tif", "coarse2.tif", "offset", "--units"},
		"--coarse shifted.tif":                       {"shifted.tif", "offset"},
		"--coarse fraction.tif":                      {"fraction.tif", "coarse1.tif", "scale"},
		"--coarse elsewhere.tif":                     {"elsewhere.tif", "fine1.tif", "overlap"},
		"--coarse coarse.tif --clouds truth.tif":     {"truth.tif", "3 bands"},
		"--coarse two.tif":                           {"two.tif has 2 bands", "fine1.tif has 3"},
		"--coarse unplaced.tif":                      {"unplaced.tif", "georeferencing"},
		"--coarse coarse.tif --fine2 short.tif":      {"short.tif", "cut short"},
		"--coarse text.tif":                          {"text.tif"},
		"--coarse missing.tif":                       {"missing.tif", "No such file"},
		"--coarse coarse.tif coarse1.tif":            {"2 dates", "{}"},
		"--coarse coarse.tif --window 50":            {"odd"},
		"--coarse coarse.tif --classes 0":            {"--classes"},
		"--coarse coarse.tif --range 5":              {"--range"},
		"--coarse coarse.tif --type Int7":            {"Int7", "Float32"},
		"--coarse coarse.tif --type Byte":            {"cannot hold"},
		"--coarse coarse.tif --units other.tif=1,0":  {"other.tif", "no input"},
		"--coarse coarse.tif --units coarse.tif=0,0": {"above 0"},
	} {
		d.refuses(fuseSample+"--out out.tif "+flags, words...)
	}
	d.refuses(fuseSample+"--coarse coarse.tif --out ./fine2.tif", "also an input")
	d.refuses(fuseSample+"--coarse coarse.tif --out nowhere/out.tif", "make the folder")
	d.refuses("sample .", "exists")
	if left, _ := filepath.Glob("out.tif*"); len(left) > 0 {
		t.Errorf("refused runs left %v", left)
	}
}
