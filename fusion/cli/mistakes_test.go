package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"elasticd.io/elasticd/fusion/raster"
)

const fuseToOut = fuseSample + "--coarse coarse.tif --out out.tif "

func TestAnOutputNeverReplacesAPartOfAnInput(t *testing.T) {
	d := newDesk(t, "")
	d.gdal("fine2.tif", "inner.vrt", "")
	d.must(os.WriteFile("outer.vrt", []byte(`<VRTDataset rasterXSize="160" rasterYSize="130"><VRTRasterBand dataType="Int16" band="1">
		<SimpleSource><SourceFilename relativeToVRT="1">inner.vrt</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>`), 0o600))
	d.gdal("fine2.tif", "envi.img", "-of ENVI")
	d.gdal("fine2.tif", "bands.nc", "")
	for _, line := range []string{
		fuseSample + "--fine2 inner.vrt --coarse coarse.tif --out fine2.tif", "calc b1 outer.vrt --out fine2.tif", "sobel envi.img --out envi.hdr",
		"sobel NETCDF:bands.nc:Band1 --out bands.nc", "compare inner.vrt truth.tif --png fine2.tif",
	} {
		d.refuses(line, "also an input")
	}
	d.refuses(fuseSample+"--coarse coarse.tif --out=", "empty")
	d.refuses("sobel bands.nc --out out.tif", "several rasters", "Band1")
}

func TestWildcardsStayWithTheirFlag(t *testing.T) {
	d := newDesk(t, "")
	d.run(fuseSample + "--coarse coarse1.tif --out want.tif")
	d.run("calc 0*b1 fine1.tif --out clear.tif")
	d.run(fuseSample + "--coarse coarse.tif coarse1.tif --coarse coarse2.tif --clouds clear.tif clear.tif clear.tif --out a.tif --out b.tif --out c.tif")
	d.same("b.tif", 1, "want.tif", 0)
	d.refuses(fuseSample+"--fine1 fine1.tif truth.tif --coarse coarse.tif --out out-{}.tif", "truth.tif belongs to no flag")
	if out := d.run(fuseSample + "--coarse coarse.tif --out -it's.tif --shard 1/9"); !strings.Contains(out, `merge './-it'\''s.tif'`) {
		t.Errorf("got %s", out)
	}
}

func TestDatesThatAreWrittenAreNotRedone(t *testing.T) {
	d := newDesk(t, "")
	line := fuseSample + "--out out-{}.tif --coarse"
	for _, date := range strings.Split("abcdefgh", "") {
		d.must(os.Link("coarse.tif", date+".tif"))
		line += " " + date + ".tif"
	}
	line += " late.tif"
	d.refuses(line, "late.tif")
	written, err := os.Stat("out-a.tif")
	d.must(err)
	d.gdal("fine1.tif", "out-b.tif", "")
	d.must(os.Remove("out-c.tif"))
	d.must(os.Remove("d.tif"))
	d.edit("coarse.tif", "d.tif", raster.Format{}, linear(1, 50))
	d.edit("coarse.tif", "late.tif", raster.Format{}, linear(1, 50))
	d.run(line)
	if now, err := os.Stat("out-a.tif"); err != nil || !os.SameFile(written, now) || now.ModTime() != written.ModTime() {
		t.Errorf("out-a.tif was written again, or %v", err)
	}
	d.same("out-b.tif", 1, "out-a.tif", 0)
	d.same("out-c.tif", 1, "out-a.tif", 0)
	d.same("out-d.tif", 1, "out-late.tif", 0)
	if left, _ := filepath.Glob("*.parts"); len(left) > 0 {
		t.Errorf("%v are left", left)
	}
}

func TestShardsNoticeAChangedSidecar(t *testing.T) {
	d := newDesk(t, "")
	d.run(fuseToOut + "--shard 1/2")
	d.must(os.WriteFile("fine2.tif.aux.xml", []byte(`<PAMDataset><PAMRasterBand band="1"><Scale>500</Scale></PAMRasterBand></PAMDataset>`), 0o600))
	d.refuses(fuseToOut+"--shard 2/2", "fine2.tif")
}

func TestNoInputIsSilentlyIgnored(t *testing.T) {
	d := newDesk(t, "")
	const far = " -a_ullr 900000 6000000 904800 5995680"
	d.gdal("coarse1.tif", "far.tif", far)
	d.gdal("coarse1.tif", "far-mask.tif", "-b 1"+far)
	for _, line := range []string{fuseToOut + "--coarse1 far.tif", fuseToOut + "--clouds1 far-mask.tif", "calc b1+x fine1.tif x=far.tif:1 --out out.tif"} {
		d.refuses(line, "far", "fine1.tif", "overlap")
	}
	d.edit("fine2.tif", "blank.tif", raster.Format{}, linear(0, 0))
	d.refuses(fuseToOut+"--fine2 blank.tif", "blank.tif", "--nodata 0")

	d.edit("blank.tif", "gaps.tif", raster.Format{}, func(_ float32, _, x, _ int) float32 { return map[bool]float32{true: raster.NoData}[x < 40] })
	d.gdal("gaps.tif", "nan.tif", "-t_srs EPSG:32755 -dstnodata nan")
	d.gdal("nan.tif", "nan-mask.tif", "-b 1")
	if out := d.run(fuseToOut + "--clouds1 nan-mask.tif"); !strings.Contains(out, "25.0% from one") {
		t.Errorf("got %s", out)
	}
}

func TestBandNamesMatchInAnyCase(t *testing.T) {
	d := newDesk(t, "")
	d.run(fuseSample + "--coarse coarse.tif --out want.tif")
	d.gdal("fine2.tif", "turned.tif", "-b 3 -b 2 -b 1")
	d.edit("turned.tif", "turned.tif", raster.Format{Names: []string{"NIR", "Red", "Green"}}, linear(1, 0))
	d.run(fuseToOut + "--fine2 turned.tif")
	d.same("out.tif", 1, "want.tif", 0)
}

func TestTheOutputHasTheUnitsOfTheFirstFineImage(t *testing.T) {
	d := newDesk(t, "")
	d.gdal("coarse1.tif", "tagged-coarse.tif", "-a_scale 0.0001")
	d.gdal("fine1.tif", "tagged-fine.tif", "-a_scale 0.0001")
	d.run("calc 1+0*b1 fine1.tif --out overcast.tif")
	d.run(fuseSample + "--coarse coarse.tif --out want.tif --clouds1 overcast.tif")
	d.run(fuseToOut + "--clouds1 overcast.tif --coarse1 tagged-coarse.tif")
	d.same("out.tif", 1, "want.tif", 0.01)
	d.run(fuseToOut + "--clouds1 overcast.tif --fine1 tagged-fine.tif")
	d.same("out.tif", 1e4, "want.tif", 0.01)
	d.refuses("compare out.tif truth.tif", "out.tif", "truth.tif", "scales differ")
}

func TestOffsetsAreNamedAndRealDifferencesHaveAWayOut(t *testing.T) {
	d := newDesk(t, "")
	for _, name := range []string{"fine1", "fine2"} {
		d.edit(name+".tif", "plus-"+name+".tif", raster.Format{}, linear(1, 1000))
	}
	d.refuses(fuseToOut+"--fine1 plus-fine1.tif --fine2 plus-fine2.tif", "plus-fine1.tif", "plus-fine2.tif")
	d.run(fuseToOut + "--fine1 plus-fine1.tif --range 0,65535")

	// A season or a sensor takes back a part of the offset in one band.
	d.edit("coarse1.tif", "uneven.tif", raster.Format{}, func(value float32, band, _, _ int) float32 { return value + []float32{1000, 1000, 600}[band] })
	d.refuses(fuseToOut+"--coarse1 uneven.tif", "uneven.tif", "offset")
	d.refuses(fuseSample+"--fine2 fine1.tif --coarse2 coarse1.tif --coarse uneven.tif --out out.tif", "uneven.tif", "offset")

	d.edit("fine2.tif", "dark.tif", raster.Format{}, linear(0.1, 0))
	d.refuses(fuseToOut+"--fine2 dark.tif --units dark.tif=1,0", "scales differ", "both files")
	d.run(fuseToOut + "--fine2 dark.tif --units dark.tif=1,0 --units coarse2.tif=1,0")
}

func TestRunningOutOfRoomIsSaidInOneLine(t *testing.T) {
	// The limit on file size is the whole process's, and would reach go test's own log.
	if os.Getenv("LITTLE_ROOM") == "" {
		t.Setenv("LITTLE_ROOM", "1")
		self, err := os.Executable()
		desk{t}.must(err)
		if out, err := exec.CommandContext(t.Context(), self, "-test.run="+t.Name()).CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
		return
	}
	d := newDesk(t, "")
	var limit syscall.Rlimit
	d.must(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	d.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 50_000, Max: limit.Max}))
	defer func() { d.must(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit)) }()
	for _, line := range []string{"sobel fine1.tif --out out.tif", "sobel fine1.tif --out out.tif --cog", fuseToOut} {
		if _, err := d.try(line); err == nil || !strings.Contains(err.Error(), " out.tif") || strings.Contains(err.Error(), "\n") {
			t.Errorf("got %v", err)
		}
	}
}

func TestCirclesWithoutGeoreferencingAreInPixels(t *testing.T) {
	d := newDesk(t, "--size 400x100")
	d.gdal("truth.tif", "bare.tif", "-co PROFILE=BASELINE")
	d.must(os.Remove("bare.tif.aux.xml"))
	if out := d.run("circles bare.tif --band 3"); !strings.Contains(out, ",360.5,24.5\n") {
		t.Errorf("got %s", out)
	}
}
