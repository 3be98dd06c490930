package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

const mainSide, mainBands, variantSide = 400, 3, 800

// mainScene gives a value of the file that is being made. It is mirrored to any size.
type mainScene func(band, x, y int) float32

// sceneVariant is a larger scene made from the main one.
type sceneVariant struct {
	name, dataType string
	bands, window  int
	environment    []string
	value          func(main mainScene, file, band, x, y int) float32
}

var sceneVariants = []sceneVariant{
	{"1 band", "Int16", 1, 51, nil, func(main mainScene, _, _, x, y int) float32 { return main(2, x, y) }},
	{"4 bands", "Int16", 4, 51, nil, mixedBands},
	{"6 bands", "Int16", 6, 51, nil, mixedBands},
	{"Float32", "Float32", 3, 51, []string{"HI=1"}, func(main mainScene, file, band, x, y int) float32 {
		return (main(band, x, y) + float32((x*31+y*17+file*7)%97)/97) / 10000
	}},
	{"nodata", "Int16", 3, 51, nil, func(main mainScene, file, band, x, y int) float32 {
		if cloud, stripe := file == 0 && (x/40*7+y/40*3)%10 == 0, file == 2 && (y+x/8)%33 < 2; cloud || stripe {
			return -9999
		}
		return main(band, x, y)
	}},
	// Two flat halves, so that every neighbour is similar, and every pixel needs its regression.
	{"uniform", "Int16", 3, 51, nil, func(_ mainScene, file, band, x, y int) float32 {
		return float32(500 + 300*band + 1000*(2*x/variantSide) + [5]int{0, 10, 600, 590, 300}[file] + (x*31+y*17+file*7)%20)
	}},
	{"window 101", "Int16", 3, 101, nil, mixedBands},
}

// mixedBands has the real bands, and then means of two of them.
func mixedBands(main mainScene, _, band, x, y int) float32 {
	if band < mainBands {
		return main(band, x, y)
	}
	return (main(band%mainBands, x, y) + main((band+1)%mainBands, x, y)) / 2
}

func (v sceneVariant) write(ctx context.Context, from, folder string) error {
	if err := os.Mkdir(folder, 0o777); err != nil {
		return err
	}
	raw := filepath.Join(folder, "raw")
	for file, name := range sceneFiles {
		stored, err := readRaw(ctx, filepath.Join(from, name+".tif"), raw)
		if err != nil {
			return err
		}
		mirror := func(at int) int { return min(at%(2*mainSide), 2*mainSide-1-at%(2*mainSide)) }
		main := func(band, x, y int) float32 { return stored[(band*mainSide+mirror(y))*mainSide+mirror(x)] }
		values := make([]float32, v.bands*variantSide*variantSide)
		for i := range values {
			values[i] = v.value(main, file, i/variantSide/variantSide, i%variantSide, i/variantSide%variantSide)
		}
		if err := v.writeRaw(ctx, values, raw, filepath.Join(folder, name+".tif")); err != nil {
			return err
		}
	}
	return nil
}

func readRaw(ctx context.Context, path, raw string) ([]float32, error) {
	if err := execute(ctx, "gdal_translate", "-of", "ENVI", "-ot", "Float32", "-co", "INTERLEAVE=BSQ", path, raw); err != nil {
		return nil, err
	}
	data, err := os.ReadFile(raw)
	if err != nil {
		return nil, err
	}
	values := make([]float32, mainBands*mainSide*mainSide)
	_, err = binary.Decode(data, binary.LittleEndian, values)
	return values, err
}

func (v sceneVariant) writeRaw(ctx context.Context, values []float32, raw, path string) error {
	data, _ := binary.Append(nil, binary.LittleEndian, values)
	header := fmt.Sprintf("ENVI\nsamples = %d\nlines = %[1]d\nbands = %d\ndata type = 4\ninterleave = bsq\nbyte order = 0\n", variantSide, v.bands)
	if err := errors.Join(os.WriteFile(raw, data, 0o666), os.WriteFile(raw+".hdr", []byte(header), 0o666), os.RemoveAll(raw+".aux.xml")); err != nil {
		return err
	}
	return execute(ctx, "gdal_translate", "-ot", v.dataType, "-co", "COMPRESS=DEFLATE", raw, path)
}
