// Package fusion predicts fine satellite images for dates that have only a coarse one, from files as users have them.
package fusion

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"elasticd.io/elasticd/fusion/estarfm"
	"elasticd.io/elasticd/fusion/raster"
	"elasticd.io/elasticd/internal/progress"
)

const (
	widestWindow, mostBands = 501, 64
	// datesAtOnce bounds memory. Beyond it there is little left to share.
	datesAtOnce = 8
)

// Pair is a date that has both images. Clouds, if given, is a mask that is 0 where the pair is clear.
type Pair struct{ Fine, Coarse, Clouds string }

// Date is one to predict, from its coarse image.
type Date struct{ Coarse, Clouds, Out string }

// Job is one run of ESTARFM. Outputs are on the grid of the first fine image, and in its units.
type Job struct {
	Pairs [2]Pair
	Dates []Date
	// Window is the odd side of the search for similar pixels, and Classes how many kinds of land cover there are.
	Window  int
	Classes float64
	// Range is the least and most plausible value, after scale and offset. If empty, the data decides.
	Range []float64
	// Background stands for nodata in every image, beside their own tags.
	Background float32
	// Units replace the scale and offset tags of the files at these paths.
	Units map[string]raster.Units

	// Format's type and COG are used. Names and units are the first fine image's.
	Format raster.Format
	// With a Shard, the job leaves parts to be merged.
	Shard   raster.Shard
	Options raster.Options
	Steps   progress.Steps
}

// Report tells how one date was predicted.
type Report struct {
	Out string
	// Pixels are predicted from both pairs, from one, or not at all.
	Pixels, FromBoth, FromOne int
	Low, High                 float64
	// Resumed counts the tiles that an earlier run had finished.
	Resumed int
}

// Run predicts every date, and tells done about each.
func (j Job) Run(ctx context.Context, done func(Report)) error {
	if err := j.check(); err != nil {
		return err
	}
	for dates := range slices.Chunk(j.Dates, datesAtOnce) {
		batch := j
		batch.Dates = dates
		if err := batch.run(ctx, done); err != nil {
			return err
		}
	}
	if !j.Shard.Whole() {
		return nil
	}
	// Only receipts are left.
	for _, date := range j.Dates {
		if err := os.RemoveAll(raster.PartsFolder(date.Out)); err != nil {
			return err
		}
	}
	return nil
}

func (j Job) check() error {
	switch {
	case j.Window < 3 || j.Window > widestWindow || j.Window%2 == 0:
		return fmt.Errorf("--window is %d: give the window's whole side, an odd number from 3 to %d", j.Window, widestWindow)
	case !(j.Classes > 0 && j.Classes <= 1000):
		return fmt.Errorf("--classes is %g: give a number above 0 and up to 1000, such as 4", j.Classes)
	case len(j.Range) > 0 && (len(j.Range) != 2 || !(j.Range[0] < j.Range[1] && j.Range[1] > 0 && j.Range[1]-j.Range[0] < 1e12)):
		return errors.New("--range wants the least and the most plausible value, the latter above 0, such as 0,10000")
	}
	inputs := j.paths()
	for path := range j.Units {
		if !slices.ContainsFunc(inputs, func(input string) bool { return filepath.Clean(input) == filepath.Clean(path) }) {
			return fmt.Errorf("--units names %s, which is no input: spell it as the input is spelt", path)
		}
	}
	var outputs []string
	for _, date := range j.Dates {
		if slices.ContainsFunc(outputs, func(other string) bool { return filepath.Clean(other) == filepath.Clean(date.Out) }) {
			return fmt.Errorf("two dates would both be written to %s: give each its own --out", date.Out)
		}
		outputs = append(outputs, date.Out)
	}
	_, _, err := j.Format.Range()
	return cmp.Or(raster.CheckOutputs(inputs, outputs...), err)
}

func (j Job) run(ctx context.Context, done func(Report)) error {
	in, err := j.open()
	defer in.close()
	if err != nil {
		return err
	}
	found, err := j.survey(ctx, in)
	if err != nil {
		return err
	}
	format, toStored, err := found.output(j.Format, in.files[0])
	if err != nil {
		return err
	}
	model := estarfm.Model{Bands: in.bands(), Reach: j.Window / 2, Low: found.Low, High: found.High}
	var outputs []*raster.Parts
	for i, date := range j.Dates {
		model.Dates = append(model.Dates, found.Spreads[i].Thresholds(j.Classes, [2][]raster.Units{found.Units[estarfm.Fine(0)], found.Units[estarfm.Fine(1)]}))
		parts, err := raster.NewParts(date.Out, in.grid(), in.bands(), format, fmt.Sprint(j.Window, j.Classes, found.recipe(i)), j.Options)
		if err != nil {
			return err
		}
		outputs = append(outputs, parts)
	}
	predicted := model.Operator().On(raster.Converted(raster.Stack(in.images...), slices.Concat(found.Units...)))
	resumed, err := raster.Compute(ctx, raster.Converted(predicted, slices.Repeat(toStored, len(j.Dates))), outputs, j.Shard, j.step("fusing"))
	if err != nil {
		return err
	}
	for i, parts := range outputs {
		if j.Shard.Whole() {
			if err := parts.Merge(ctx, j.step("writing")); err != nil {
				return err
			}
			if err := parts.LeaveReceipt(); err != nil {
				return err
			}
		}
		both, one := found.Spreads[i].Pixels()
		done(Report{j.Dates[i].Out, in.grid().Width * in.grid().Height, both, one, found.Low * found.Step, found.High * found.Step, resumed})
	}
	return nil
}

func (j Job) step(name string) raster.Options {
	opts := j.Options
	opts.Progress = j.Steps.Start(name)
	return opts
}
