package cli_test

import (
	"fmt"
	"image/png"
	"math"
	"os"
	"strings"
	"testing"

	"elasticd.io/elasticd/fusion/raster"
)

func TestCalc(t *testing.T) {
	d := newDesk(t, "")
	format := raster.Format{Names: []string{"Green", "RED", "nir"}, Units: []raster.Units{raster.AsStored, raster.AsStored, {Scale: 2, Offset: 10}}}
	d.edit("fine1.tif", "in.tif", format, func(_ float32, band, _, _ int) float32 { return []float32{raster.NoData, 10, 10}[band] })
	for expression, want := range map[string]float64{
		"(NIR-red)/(nir+red)": 0.5, "-b2+2*b3": 50, "pow(red,2)/sqrt(abs(-16))": 25, "red&6!=0": 1, "red>10||nir<30": 0, "max(red,1e3)": 1000, "010+red": 20,
		"-red<-5": 1, "red--1": 11, "red&0x0c": 8, "red&0b11": 2, "(red>5)==(nir>5)": 1,
		"where(red==10,x,green)": 30, "where(green>0,1,2)": math.NaN(), "red/0": math.NaN(), "green|1": math.NaN(), "pow(green,0)": math.NaN(), "where(red,nodata,1)": math.NaN(),
	} {
		d.run("calc --out out.tif -- " + expression + " in.tif x=in.tif:3")
		if got := float64(d.read("out.tif").At(0, 5, 5)); got != want && !math.IsNaN(got) || math.IsNaN(got) != math.IsNaN(want) {
			t.Errorf("%s: got %v, want %v", expression, got, want)
		}
	}
	for arguments, word := range map[string]string{
		"blue in.tif": "b1, b2, b3, green, nir, red", "red^2 in.tif": "pow(a, b)", "red//2 in.tif": "single /", "(red in.tif": "not an expression", "1+1 in.tif": "no band",
		"1<red<5 in.tif": "&&", "red>1&nir<5 in.tif": "&&", "red red=in.tif:1 in.tif": "bands 1 and 2",
		"red in.tif fine1.tif": "both in.tif and fine1.tif", "x x=in.tif": "x=in.tif:1", "min(red) in.tif": "needs 2", strings.Repeat("(", 5000) + " in.tif": "limit",
	} {
		d.refuses("calc --out out.tif "+arguments, word)
	}
}

func TestCompare(t *testing.T) {
	d := newDesk(t, "--bands 1")
	// Every 7 x 7 window of these has the mean 3 or 8, and the sample variance 196/48 or four times that.
	d.edit("truth.tif", "true.tif", raster.Format{}, func(_ float32, _, x, _ int) float32 { return float32(x % 7) })
	d.edit("true.tif", "guess.tif", raster.Format{}, linear(2, 2))
	const variance, c1, c2 = 196.0 / 48, 0.06 * 0.06, 0.18 * 0.18
	want := fmt.Sprintf("1.0000 %.4f 20800", (2*3*8+c1)*(4*variance+c2)/((3*3+8*8+c1)*(5*variance+c2)))
	if out := strings.Join(strings.Fields(d.run("compare guess.tif true.tif --png out.png --tile 23")), " "); !strings.HasSuffix(out, want) {
		t.Errorf("got %s, want it to end with %s", out, want)
	}
	file, err := os.Open("out.png")
	d.must(err)
	defer file.Close()
	picture, err := png.Decode(file)
	d.must(err)
	if dark, light := picture.At(12, 100), picture.At(picture.Bounds().Dx()/3+8+6*4, 100); fmt.Sprint(dark, light) != "{85 85 85 255} {255 255 255 255}" {
		t.Errorf("the guess starts with %v, and the truth peaks at %v", dark, light)
	}
}

func TestTheSamplesPivotsHaveEdgesAndAreFound(t *testing.T) {
	d := newDesk(t, "")
	d.run("sample wide --size 400x100")
	d.run("sobel wide/truth.tif --out edges.tif")
	if out := d.run("circles wide/truth.tif --band 3"); !strings.Contains(out, "\n360,24,20,") || !strings.Contains(out, ",310815,6999265\n") {
		t.Errorf("got %s", out)
	}
	if edges := d.read("edges.tif"); edges.At(2, 340, 24) < 5*edges.At(2, 360, 24) {
		t.Errorf("the rim has an edge of %v, and the centre of %v", edges.At(2, 340, 24), edges.At(2, 360, 24))
	}
}
