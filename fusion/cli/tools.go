package cli

import (
	"fmt"
	"image"

	"github.com/spf13/cobra"

	"elasticd.io/elasticd/fusion/calc"
	"elasticd.io/elasticd/fusion/detect"
	"elasticd.io/elasticd/fusion/raster"
	"elasticd.io/elasticd/fusion/sample"
)

func sampleCommand(s *shared) *cobra.Command {
	pixels, bands := size{600, 600}, 0
	cmd := &cobra.Command{
		Use:     "sample FOLDER",
		Short:   "Make a synthetic scene: two pairs, a coarse image between them, and its true fine image",
		Example: "  pestarfm sample scene --size 2000x1500 --bands 6",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := sample.Write(cmd.Context(), args[0], pixels.X, pixels.Y, bands, s.opts, s.steps); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s: fine1.tif, coarse1.tif, fine2.tif, coarse2.tif, coarse.tif and truth.tif\n", args[0])
			return nil
		},
	}
	cmd.Flags().Var(&pixels, "size", "fine pixels across and down")
	cmd.Flags().IntVar(&bands, "bands", 3, "from 1 to 6")
	return cmd
}

func calcCommand(s *shared) *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:   "calc EXPRESSION INPUT...",
		Short: "Band maths",
		Long: `Work out an expression for each pixel, after scale and offset, on the grid of the first input.

An input is a FILE, whose bands are called b1, b2, ... and by their descriptions, or NAME=FILE or NAME=FILE:BAND.
Expressions have + - * /, comparisons, && ||, the bitwise & |, nodata, and abs, exp, log, max, min, pow, round,
sqrt and where(condition, then, else). Put -- before one that starts with a minus.`,
		Example: `  pestarfm calc '(nir-red)/(nir+red)' fused.tif --out ndvi.tif
  pestarfm calc '(nir-red)/(nir+red)' nir=B08.jp2 red=B04.jp2 --out ndvi.tif
  pestarfm calc 'qa & 30 != 0' qa=QA_PIXEL.tif --type Byte --out clouds.tif`,
		Args: arguments(2, -1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := calc.Evaluate(args[0], args[1:])
			if err != nil {
				return err
			}
			defer result.Close()
			return out.write(cmd, s, result, result.Paths...)
		},
	}
	out.addFlags(cmd)
	return cmd
}

func sobelCommand(s *shared) *cobra.Command {
	var out output
	cmd := &cobra.Command{
		Use:     "sobel IMAGE",
		Short:   "Give the strength of edges in each band",
		Example: "  pestarfm sobel fused.tif --out edges.tif",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := raster.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			out.format.Names = file.Names
			return out.write(cmd, s, detect.Sobel(raster.Converted(file, file.Units)), file.Path)
		},
	}
	out.addFlags(cmd)
	return cmd
}

func circlesCommand(s *shared) *cobra.Command {
	const largestRadius = 256
	var band, smallest, largest int
	var leastScore float32
	cmd := &cobra.Command{
		Use:     "circles IMAGE",
		Short:   "List round features, such as centre-pivot fields, as CSV",
		Example: "  pestarfm circles fused.tif --band 3 --min-radius 15 --max-radius 25",
		Args:    arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := raster.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			if band < 1 || band > file.Bands() || smallest < 3 || smallest > largest || largest > largestRadius || !(leastScore > 0 && leastScore <= 1) {
				return fmt.Errorf("want a band from 1 to %d, radii from 3 to %d, and a score above 0 and up to 1", file.Bands(), largestRadius)
			}
			circles, err := detect.Circles(cmd.Context(), file.Select(band-1), smallest, largest, leastScore, s.step("searching"))
			if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout(), "column,row,radius,score,x,y")
			for _, c := range circles {
				x, y := file.Grid().Centre(image.Pt(c.X, c.Y))
				fmt.Fprintf(cmd.OutOrStdout(), "%d,%d,%d,%.3f,%.10g,%.10g\n", c.X, c.Y, c.Radius, c.Score, x, y)
			}
			return nil
		},
	}
	cmd.Flags().IntVar(&band, "band", 1, "the band to search")
	cmd.Flags().IntVar(&smallest, "min-radius", 10, "in pixels")
	cmd.Flags().IntVar(&largest, "max-radius", 30, "in pixels")
	cmd.Flags().Float32Var(&leastScore, "min-score", 0.8, "1 is a perfect circle, and noise scores about 0.4")
	return cmd
}
