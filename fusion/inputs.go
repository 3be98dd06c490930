package fusion

import (
	"fmt"
	"slices"

	"elasticd.io/elasticd/fusion/raster"
)

// inputs are a job's images on one grid, in the model's order.
type inputs struct {
	files []*raster.File
	// images are the files, less their clouds.
	images []raster.Image
	masks  []*raster.File
}

func (in *inputs) grid() raster.Grid { return in.files[0].Grid() }
func (in *inputs) bands() int        { return in.files[0].Bands() }

func (in *inputs) close() {
	for _, file := range slices.Concat(in.files, in.masks) {
		file.Close()
	}
}

// sources has each image's path and that of its mask, in the model's order.
func (j Job) sources() (sources [][2]string) {
	for _, pair := range j.Pairs {
		sources = append(sources, [2]string{pair.Fine, pair.Clouds}, [2]string{pair.Coarse})
	}
	for _, date := range j.Dates {
		sources = append(sources, [2]string{date.Coarse, date.Clouds})
	}
	return sources
}

func (j Job) paths() (paths []string) {
	for _, source := range j.sources() {
		paths = append(paths, source[:]...)
	}
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" })
}

// open returns what it has opened even if it fails.
func (j Job) open() (*inputs, error) {
	in := &inputs{}
	for _, source := range j.sources() {
		if err := in.add(source[0], j.Background); err != nil {
			return in, err
		}
		if source[1] != "" {
			if err := in.maskLast(source[1]); err != nil {
				return in, err
			}
		}
	}
	return in, nil
}

func (in *inputs) add(path string, background float32) error {
	file, err := raster.Open(path)
	if err != nil {
		return err
	}
	file.Background = background
	in.files = append(in.files, file)
	if file.Bands() > mostBands {
		return fmt.Errorf("%s has %d bands, and the limit is %d: pick some with gdal_translate -b", path, file.Bands(), mostBands)
	}
	img, units, err := file.Like(in.files[0])
	file.Units, in.images = units, append(in.images, img)
	return err
}

func (in *inputs) maskLast(path string) error {
	mask, err := raster.Open(path)
	if err != nil {
		return err
	}
	in.masks = append(in.masks, mask)
	if mask.Bands() != 1 {
		return fmt.Errorf("the cloud mask %s has %d bands: give one that is 0 where the sky is clear, which pestarfm calc can make", path, mask.Bands())
	}
	// Some masks tag their clouds as nodata, and some their clear sky.
	mask.Untagged = true
	marks, err := mask.OnGrid(in.files[0], raster.Nearest, 0)
	if err != nil {
		return err
	}
	last := &in.images[len(in.images)-1]
	*last = raster.Masked(*last, marks)
	return nil
}
