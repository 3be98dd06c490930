// Package calc is band maths: a pixel-to-pixel operator made from an expression such as (nir-red)/(nir+red).
package calc

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"elasticd.io/elasticd/fusion/raster"
)

// Result is an expression's image, which reads its files until it is closed.
type Result struct {
	raster.Image
	// Paths are the files that were named.
	Paths []string
	files []*raster.File
}

// Close frees the files.
func (r *Result) Close() {
	for _, file := range r.files {
		file.Close()
	}
}

type band struct {
	file  *raster.File
	index int
}

// Evaluate works on values after their scale and offset, and on the grid of the first input. An input is
// NAME=FILE or NAME=FILE:BAND, or a FILE whose bands are called b1, b2 and so on, and by their descriptions.
func Evaluate(expression string, inputs []string) (*Result, error) {
	p, err := compile(expression)
	if err != nil {
		return nil, err
	}
	if len(p.names) == 0 {
		return nil, errors.New("the expression names no band: write one such as (nir-red)/(nir+red)")
	}
	result, named := &Result{}, map[string][]band{}
	for _, input := range inputs {
		if err := result.open(input, named); err != nil {
			result.Close()
			return nil, err
		}
	}
	if result.Image, err = p.on(named, result.files[0]); err != nil {
		result.Close()
		return nil, err
	}
	return result, nil
}

var binding = regexp.MustCompile(`^([\pL_][\pL\d_]*)=(.+?)(?::(\d+))?$`)

func (r *Result) open(input string, named map[string][]band) error {
	name, path, number := "", input, ""
	if _, err := os.Stat(input); err != nil && binding.MatchString(input) {
		parts := binding.FindStringSubmatch(input)
		name, path, number = parts[1], parts[2], parts[3]
	}
	file, err := r.file(path)
	if err != nil {
		return err
	}
	add := func(name string, index int) {
		if name = strings.ToLower(name); name != "" && !slices.Contains(named[name], band{file, index}) {
			named[name] = append(named[name], band{file, index})
		}
	}
	if name == "" {
		for index, description := range file.Names {
			add(fmt.Sprint("b", index+1), index)
			add(description, index)
		}
		return nil
	}
	index, _ := strconv.Atoi(number)
	if number == "" && file.Bands() == 1 {
		index = 1
	}
	if index < 1 || index > file.Bands() {
		return fmt.Errorf("%s has %d bands: pick one as %s=%s:1", path, file.Bands(), name, path)
	}
	add(name, index-1)
	return nil
}

func (r *Result) file(path string) (*raster.File, error) {
	if at := slices.Index(r.Paths, path); at >= 0 {
		return r.files[at], nil
	}
	file, err := raster.Open(path)
	if err != nil {
		return nil, err
	}
	r.Paths, r.files = append(r.Paths, path), append(r.files, file)
	return file, nil
}

func (p *program) on(named map[string][]band, first *raster.File) (raster.Image, error) {
	var images []raster.Image
	var units []raster.Units
	for _, name := range p.names {
		switch bands := named[name]; len(bands) {
		case 0:
			return nil, fmt.Errorf("no band is called %s: use one of %s, or add %s=FILE:BAND", name, strings.Join(slices.Sorted(maps.Keys(named)), ", "), name)
		case 1:
			// Blending would spoil classes and flags.
			img, err := bands[0].file.OnGrid(first, raster.Nearest, bands[0].index)
			if err != nil {
				return nil, err
			}
			images, units = append(images, img), append(units, bands[0].file.Units[bands[0].index])
		default:
			return nil, fmt.Errorf("%s is a band of both %s and %s (bands %d and %d): name each as NAME=FILE:BAND",
				name, bands[0].file.Path, bands[1].file.Path, bands[0].index+1, bands[1].index+1)
		}
	}
	return raster.Operator{Bands: 1, Apply: p.apply}.On(raster.Converted(raster.Stack(images...), units)), nil
}

func (p *program) apply(in, out *raster.Tile) {
	m := machine{inputs: make([][]float32, in.Bands), width: out.Rect.Dx()}
	for y := out.Rect.Min.Y; y < out.Rect.Max.Y; y++ {
		for band := range m.inputs {
			m.inputs[band] = in.Row(band, y)
		}
		m.depth = 0
		for _, step := range p.steps {
			step(&m)
		}
		row := out.Row(0, y)
		for x, value := range m.rows[0] {
			if row[x] = float32(value); math.Abs(value) > math.MaxFloat32 {
				row[x] = raster.NoData
			}
		}
	}
}
