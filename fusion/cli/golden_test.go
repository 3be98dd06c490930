package cli_test

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"elasticd.io/elasticd/fusion/raster"
	"elasticd.io/elasticd/internal/reference"
)

func TestRealScenesGiveTheAuthorsNumbers(t *testing.T) {
	for folder, golden := range map[string]string{".": "expected.tif", "oneband": "expected.tif", "kranj": "expected_validstd.tif"} {
		d, scene, out := desk{t}, reference.Path(t, "fusion/scenes/"+folder), filepath.Join(t.TempDir(), "out.tif")
		d.run(fmt.Sprintf("fuse --fine1 %s/f1.tif --coarse1 %[1]s/c1.tif --fine2 %[1]s/f2.tif --coarse2 %[1]s/c2.tif --coarse %[1]s/cp.tif --out %s", scene, out))
		got, want, fine, truth := d.read(out), d.read(scene+"/"+golden), d.read(scene+"/f1.tif"), d.read(scene+"/truth.tif")
		var largest, fromOne, squares float64
		for band := range got.Bands {
			for y := range got.Rect.Dy() {
				for x, value := range got.Row(band, y) {
					if raster.Valid(fine.At(band, x, y)) {
						largest = max(largest, math.Abs(float64(value-want.At(band, x, y))))
					} else if actual := truth.At(band, x, y); raster.Valid(actual) {
						fromOne, squares = fromOne+1, squares+math.Pow(float64(value-actual), 2)
					}
				}
			}
		}
		t.Logf("%s: largest error %.4f; %g values from one pair, %.0f from the truth", folder, largest, fromOne, math.Sqrt(squares/max(fromOne, 1)))
		if !(largest <= 0.01 && squares <= 250*250*fromOne) {
			t.Errorf("%s is too far off", folder)
		}
	}
}

func TestCompareGivesThePublishedScores(t *testing.T) {
	scene := reference.Path(t, "fusion/scenes")
	out := desk{t}.run(fmt.Sprintf("compare %s/expected.tif %[1]s/truth.tif", scene))
	for band, want := range [][2]float64{{53.8, 0.867}, {48.3, 0.904}, {125.2, 0.962}} {
		var name, rmse, bias, correlation float64
		if _, err := fmt.Sscan(strings.Split(out, "\n")[1+band], &name, &rmse, &bias, &correlation); err != nil || math.Abs(rmse-want[0]) > 0.05 || math.Abs(correlation-want[1]) > 0.0005 {
			t.Errorf("band %d: want %v in\n%s", band+1, want, out)
		}
	}
}
