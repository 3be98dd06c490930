package cli

import (
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"elasticd.io/elasticd/fusion"
	"elasticd.io/elasticd/fusion/raster"
)

func fuseCommand(s *shared) *cobra.Command {
	var job fusion.Job
	var coarse, clouds, outs, units []string
	var takeWords func() error
	cmd := &cobra.Command{
		Use:   "fuse",
		Short: "Predict the fine image for dates that have only a coarse one",
		Long: `Predict the fine image for dates that have only a coarse one, from two dates that have both.

Images are any GDAL rasters with the same bands. All are warped onto the grid of --fine1, whose units the output has.
An interrupted run resumes when it is started again.`,
		Example: `  pestarfm fuse --fine1 f1.tif --coarse1 c1.tif --fine2 f2.tif --coarse2 c2.tif --coarse july.tif --out fused.tif
  pestarfm fuse --fine1 f1.tif --coarse1 c1.tif --fine2 f2.tif --coarse2 c2.tif --coarse modis/*.tif --out 'fused-{}.tif'`,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if err := takeWords(); err != nil {
				return err
			}
			if job.Dates, err = datesOf(coarse, clouds, outs); err != nil {
				return err
			}
			if job.Units, err = parseUnits(units); err != nil {
				return err
			}
			job.Options, job.Steps = s.opts, s.steps
			return job.Run(cmd.Context(), func(r fusion.Report) { fmt.Fprintln(cmd.OutOrStdout(), describe(r, job.Shard)) })
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	for i, which := range []string{"first", "second"} {
		flags.StringVar(&job.Pairs[i].Fine, fmt.Sprint("fine", i+1), "", "the fine image of the "+which+" base date")
		flags.StringVar(&job.Pairs[i].Coarse, fmt.Sprint("coarse", i+1), "", "the coarse image of that date")
		flags.StringVar(&job.Pairs[i].Clouds, fmt.Sprint("clouds", i+1), "", "a mask that is 0 where that date is clear")
	}
	flags.StringArrayVar(&coarse, "coarse", nil, "the coarse image of a date to predict; may be several")
	flags.StringArrayVar(&clouds, "clouds", nil, "a mask for each --coarse, if any")
	flags.StringArrayVar(&outs, "out", nil, "the GeoTIFF to write for each --coarse; {} stands for that file's name")
	flags.IntVar(&job.Window, "window", 51, "the side of the search window, in fine pixels")
	flags.Float64Var(&job.Classes, "classes", 4, "the number of land-cover classes; more means fewer similar pixels")
	flags.Float64SliceVar(&job.Range, "range", nil, "the least and most plausible value, after scale and offset (default: from the data)")
	flags.Float32Var(&job.Background, "nodata", -9999, "a value that marks missing data in any input, beside its own tag")
	flags.StringArrayVar(&units, "units", nil, "`FILE=SCALE,OFFSET` for an input whose tags are missing or wrong")
	flags.Var(&job.Shard, "shard", "do only this share, and leave it for pestarfm merge")
	addFormatFlags(cmd, &job.Format)
	require(cmd, "fine1", "coarse1", "fine2", "coarse2", "coarse", "out")
	takeWords = keepWordsWithFlags(flags, map[string]*[]string{"coarse": &coarse, "clouds": &clouds})
	return cmd
}

// keepWordsWithFlags gives the words that follow a flag's value, as from a wildcard, to that flag's list, and refuses
// them after any other flag. The function that it returns does so for the last flag.
func keepWordsWithFlags(flags *pflag.FlagSet, lists map[string]*[]string) func() error {
	var last string
	var taken int
	var stray error
	take := func() error {
		words := flags.Args()[taken:]
		if taken += len(words); lists[last] != nil {
			*lists[last] = append(*lists[last], words...)
		} else if len(words) > 0 && stray == nil {
			stray = fmt.Errorf("%s belongs to no flag: only --coarse and --clouds take several files; stack bands with gdalbuildvrt -separate", words[0])
		}
		return stray
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		flag.Value = watched{flag.Value, func() { _, last = take(), flag.Name }}
		// Help hides an empty default only for the types that it knows.
		flag.DefValue = strings.TrimSuffix(flag.DefValue, "[]")
	})
	return take
}

// watched is a flag's value that tells when it is about to be set.
type watched struct {
	pflag.Value
	before func()
}

func (w watched) Set(text string) error {
	w.before()
	return w.Value.Set(text)
}

func datesOf(coarse, clouds, outs []string) (dates []fusion.Date, err error) {
	perDate := func(flag string, values []string, date int) (string, error) {
		switch name := filepath.Base(coarse[date]); {
		case len(values) == 0:
			return "", nil
		case len(values) == 1 && strings.Contains(values[0], "{}"):
			return strings.ReplaceAll(values[0], "{}", strings.TrimSuffix(name, filepath.Ext(name))), nil
		case len(values) != len(coarse):
			return "", fmt.Errorf("there are %d dates (%s) and %d of %s: give one for each, or one with {} for the date's name",
				len(coarse), strings.Join(coarse, ", "), len(values), flag)
		}
		return values[date], nil
	}
	for i, path := range coarse {
		date := fusion.Date{Coarse: path}
		if date.Out, err = perDate("--out", outs, i); err != nil {
			return nil, err
		}
		if date.Clouds, err = perDate("--clouds", clouds, i); err != nil {
			return nil, err
		}
		dates = append(dates, date)
	}
	return dates, nil
}

func parseUnits(flags []string) (map[string]raster.Units, error) {
	units := map[string]raster.Units{}
	for _, text := range flags {
		at := strings.LastIndex(text, "=")
		scaleText, offsetText, _ := strings.Cut(text[at+1:], ",")
		scale, _ := strconv.ParseFloat(strings.TrimSpace(scaleText), 64)
		offset, err := strconv.ParseFloat(strings.TrimSpace(offsetText), 64)
		if at < 1 || err != nil || !(scale > 0 && scale+math.Abs(offset) < 1e12) {
			return nil, fmt.Errorf("--units %s: want FILE=SCALE,OFFSET with a scale above 0, such as fine.tif=0.0001,-0.1", text)
		}
		units[text[:at]] = raster.Units{Scale: scale, Offset: offset}
	}
	return units, nil
}

func describe(r fusion.Report, share raster.Shard) string {
	percent := func(pixels int) string { return fmt.Sprintf("%.1f%%", 100*float64(pixels)/float64(r.Pixels)) }
	text := fmt.Sprintf("%s: %s from both pairs, %s from one, %s nodata; plausible range %.6g to %.6g",
		r.Out, percent(r.FromBoth), percent(r.FromOne), percent(r.Pixels-r.FromBoth-r.FromOne), r.Low, r.High)
	if !share.Whole() {
		text = fmt.Sprintf("%s: shard %s is done; once all are, run: pestarfm merge %s", r.Out, share, asArgument(r.Out))
	}
	if r.Resumed > 0 {
		text += fmt.Sprintf(" (%d tiles were done already)", r.Resumed)
	}
	return text
}

var plainPath = regexp.MustCompile(`^[\w./+-]+$`)

// asArgument is a path as it must be typed in a shell.
func asArgument(path string) string {
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	if plainPath.MatchString(path) {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

func mergeCommand(s *shared) *cobra.Command {
	return &cobra.Command{
		Use:     "merge OUT...",
		Short:   "Join what the shards of a fusion have left into its GeoTIFF",
		Example: "  pestarfm merge fused.tif",
		Args:    arguments(1, -1),
		RunE: func(cmd *cobra.Command, outs []string) error {
			for _, out := range outs {
				parts, err := raster.OpenParts(strings.TrimSuffix(filepath.Clean(out), raster.PartsFolder("")))
				if err != nil {
					return err
				}
				if err := parts.Merge(cmd.Context(), s.step("writing")); err != nil {
					return err
				}
			}
			return nil
		},
	}
}
