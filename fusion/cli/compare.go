package cli

import (
	"bytes"
	"cmp"
	"fmt"
	"image/png"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"elasticd.io/elasticd/fusion/compare"
	"elasticd.io/elasticd/fusion/raster"
)

func compareCommand(s *shared) *cobra.Command {
	var picture string
	var rgb []int
	var background float32
	cmd := &cobra.Command{
		Use:     "compare PREDICTED TRUE",
		Short:   "Give RMSE, correlation and SSIM against a true image, after scale and offset",
		Example: "  pestarfm compare fused.tif truth.tif --png compare.png",
		Args:    arguments(2, 2),
		RunE: func(cmd *cobra.Command, paths []string) error {
			var files []*raster.File
			for _, path := range paths {
				file, err := raster.Open(path)
				if err != nil {
					return err
				}
				defer file.Close()
				file.Background, files = background, append(files, file)
			}
			matched, units, err := files[1].Like(files[0])
			if err != nil {
				return err
			}
			predicted, truth := raster.Converted(files[0], files[0].Units), raster.Converted(matched, units)
			shown, err := shownBands(rgb, files[0].Names)
			if err == nil && picture != "" {
				err = raster.CheckOutputs(paths, picture)
			}
			if err != nil {
				return err
			}
			scores, err := compare.Images(cmd.Context(), predicted, truth, s.step("comparing"))
			if err != nil {
				return fmt.Errorf("comparing %s with %s: %w", paths[0], paths[1], err)
			}
			if err := printScores(cmd, scores, files[0].Names); err != nil || picture == "" {
				return err
			}
			drawn, err := compare.Picture(cmd.Context(), predicted, truth, shown, s.step("drawing"))
			if err != nil {
				return err
			}
			var encoded bytes.Buffer
			if err := png.Encode(&encoded, drawn); err != nil {
				return err
			}
			return renameio.WriteFile(picture, encoded.Bytes(), 0o666)
		},
	}
	cmd.Flags().StringVar(&picture, "png", "", "draw the two images and their difference side by side, in this file")
	cmd.Flags().IntSliceVar(&rgb, "rgb", nil, "the bands to draw as red, green and blue (default: nir, red, green by name, or else 3,2,1)")
	cmd.Flags().Float32Var(&background, "nodata", -9999, "a value that marks missing data in either image, beside its own tag")
	return cmd
}

func printScores(cmd *cobra.Command, scores []compare.Score, names []string) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "BAND\tRMSE\tBIAS\tCORRELATION\tSSIM\tPIXELS")
	for band, s := range scores {
		name := strings.Trim(fmt.Sprintf("%q", cmp.Or(names[band], fmt.Sprint(band+1))), `"`)
		fmt.Fprintf(table, "%s\t%.4g\t%.3g\t%.4f\t%.4f\t%d\n", name, s.RMSE, s.Bias, s.Correlation, s.SSIM, s.Pixels)
	}
	return table.Flush()
}

func shownBands(asked []int, names []string) (shown [3]int, err error) {
	if len(asked) > 0 {
		if len(asked) != len(shown) || slices.Min(asked) < 1 || slices.Max(asked) > len(names) {
			return shown, fmt.Errorf("--rgb wants three bands from 1 to %d, such as %d,1,1", len(names), len(names))
		}
		return [3]int{asked[0] - 1, asked[1] - 1, asked[2] - 1}, nil
	}
	for i, wanted := range []string{"nir", "red", "green"} {
		shown[i] = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, wanted) })
	}
	if slices.Contains(shown[:], -1) {
		return [3]int{min(2, len(names)-1), max(0, min(1, len(names)-2)), 0}, nil
	}
	return shown, nil
}
