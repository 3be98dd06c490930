// Package cli is the pestarfm command.
package cli

import (
	"errors"
	"fmt"
	"image"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"elasticd.io/elasticd/fusion/raster"
	"elasticd.io/elasticd/internal/progress"
)

const largestTile = 4096

// New builds the command tree.
func New() *cobra.Command {
	shared := &shared{}
	root := &cobra.Command{
		Use:   "pestarfm",
		Short: "Predict fine satellite images from coarse ones with ESTARFM",
		Example: `  pestarfm sample scene && cd scene
  pestarfm fuse --fine1 fine1.tif --coarse1 coarse1.tif --fine2 fine2.tif --coarse2 coarse2.tif --coarse coarse.tif --out fused.tif
  pestarfm compare fused.tif truth.tif --png compare.png`,
		SilenceUsage: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if !shared.quiet {
				shared.steps = progress.To(cmd.ErrOrStderr())
			}
			if threads := shared.opts.Threads; threads < 0 || threads > 1024 {
				return errors.New("--threads must be from 1 to 1024")
			}
			if tile := shared.opts.Tile; tile.X > largestTile*largestTile/max(tile.Y, 1) {
				return fmt.Errorf("--tile may hold at most as many pixels as %dx%d", largestTile, largestTile)
			}
			return nil
		},
	}
	root.PersistentFlags().IntVar(&shared.opts.Threads, "threads", 0, "threads to use (default: one for each CPU)")
	root.PersistentFlags().Var((*size)(&shared.opts.Tile), "tile", "pixels in a tile of work, which no result depends on (default: up to 256)")
	root.PersistentFlags().BoolVarP(&shared.quiet, "quiet", "q", false, "show no progress")
	root.AddCommand(fuseCommand(shared), mergeCommand(shared), compareCommand(shared), sampleCommand(shared),
		calcCommand(shared), sobelCommand(shared), circlesCommand(shared))
	return root
}

// shared holds the flags that every command has.
type shared struct {
	opts  raster.Options
	quiet bool
	steps progress.Steps
}

func (s *shared) step(name string) raster.Options {
	opts := s.opts
	opts.Progress = s.steps.Start(name)
	return opts
}

// output holds the flags of a command that writes one image.
type output struct {
	path   string
	format raster.Format
}

func (o *output) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.path, "out", "", "the GeoTIFF to write")
	addFormatFlags(cmd, &o.format)
	require(cmd, "out")
}

func (o *output) write(cmd *cobra.Command, s *shared, img raster.Image, inputs ...string) error {
	if err := raster.CheckOutputs(inputs, o.path); err != nil {
		return err
	}
	return raster.Write(cmd.Context(), img, o.path, o.format, s.step("writing"))
}

func addFormatFlags(cmd *cobra.Command, format *raster.Format) {
	cmd.Flags().StringVar(&format.Type, "type", "Float32", "the output's type: Float32, Int16, UInt16 or Byte")
	cmd.Flags().BoolVar(&format.COG, "cog", false, "write a cloud-optimised GeoTIFF, with overviews")
}

func require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

// arguments says what is missing by the command's own usage line.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || most >= 0 && len(args) > most {
			return fmt.Errorf("usage: %s", cmd.UseLine())
		}
		return nil
	}
}

// size is a flag of the form 512 or 512x256.
type size image.Point

func (s *size) Set(text string) error {
	width, height, both := strings.Cut(strings.ToLower(text), "x")
	if !both {
		height = width
	}
	s.X, _ = strconv.Atoi(width)
	s.Y, _ = strconv.Atoi(height)
	if s.X < 1 || s.Y < 1 {
		return errors.New("want pixels, such as 512 or 512x256")
	}
	return nil
}

func (s *size) String() string {
	if s.X == 0 {
		return ""
	}
	return fmt.Sprintf("%dx%d", s.X, s.Y)
}

func (*size) Type() string { return "WxH" }
