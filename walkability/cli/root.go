// Package cli is the walkability command.
package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"elasticd.io/elasticd/internal/atomicfile"
	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/gis"
	"elasticd.io/elasticd/walkability/sample"
)

// New builds the command tree.
func New() *cobra.Command {
	root := &cobra.Command{
		Use:   "walkability",
		Short: "Score places by the streets within a walk of them, with AURIN's index",
		Example: `  walkability sample town && cd town
  walkability score --roads roads.geojson --points points.csv --population population.geojson --population-field population \
    --land-use landuse.geojson --land-use-field category --out scores.csv --out map.html`,
		SilenceUsage: true,
	}
	root.AddCommand(scoreCommand(), mergeCommand(), sampleCommand(), allocateCommand(), serveCommand(), workerCommand())
	return root
}

const crsHelp = "the CRS of layers that name none; it is worked in if it is true to the metre"

func addCityFlags(cmd *cobra.Command, s *gis.Sources) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.Roads, "roads", "", "lines to walk on, or an OpenStreetMap extract; any layer may be FILE:LAYER")
	flags.StringVar(&s.Population, "population", "", "polygons with a count of people or dwellings")
	flags.StringVar(&s.PopulationField, "population-field", "", "the field with that count")
	flags.StringVar(&s.LandUse, "land-use", "", "polygons with a label")
	flags.StringVar(&s.LandUseField, "land-use-field", "", "the field with that label")
	flags.StringSliceVar(&s.Categories, "categories", nil, "the labels that count, where A+B pools two (default: all)")
	flags.Float64Var(&s.Distance, "distance", 800, "the walk, in metres")
	flags.Float64Var(&s.Buffer, "buffer", 50, "how far a neighbourhood reaches to each side of a road, in metres")
	flags.BoolVar(&s.EndsOnly, "ends-only", false, "join roads only at their ends, as AURIN does, and not at every shared vertex")
	flags.StringVar(&s.Parcels, "parcels", "", "land parcels, for the net density")
	flags.StringVar(&s.Addresses, "addresses", "", "residential address points, for the net density")
	flags.StringVar(&s.CRS, "crs", "", crsHelp)
	require(cmd, "roads", "population", "population-field", "land-use", "land-use-field")
}

func loadCity(cmd *cobra.Command, sources gis.Sources) (*walkability.City, *gis.Frame, error) {
	city, frame, err := sources.Load(warner(cmd))
	if err == nil {
		cmd.PrintErrln("working in", frame.Name)
	}
	return city, frame, err
}

func warner(cmd *cobra.Command) func(string) {
	return func(text string) { cmd.PrintErrln("warning:", text) }
}

func require(cmd *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(cmd.MarkFlagRequired(flag))
	}
}

func checkThreads(threads int) error {
	if threads < 0 || threads > 1024 {
		return fmt.Errorf("%d threads is outside 0 to 1024", threads)
	}
	return nil
}

func sampleCommand() *cobra.Command {
	var points int
	cmd := &cobra.Command{
		Use:     "sample FOLDER",
		Short:   "Make a synthetic town",
		Example: "  walkability sample town --points 3000",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := sample.Write(cmd.Context(), args[0], points); err != nil {
				return err
			}
			fmt.Fprintf(cmd.OutOrStdout(), "%s: roads.geojson, population.geojson, landuse.geojson and points.csv\n", args[0])
			return nil
		},
	}
	cmd.Flags().IntVar(&points, "points", 400, "how many origins")
	return cmd
}

func allocateCommand() *cobra.Command {
	var a gis.Allocation
	var out string
	cmd := &cobra.Command{
		Use:     "allocate",
		Short:   "Make a land-use layer from parcels and labelled points, by priority",
		Example: "  walkability allocate --parcels parcels.gpkg --points uses.csv --field use --priority Shop,School,Home --out landuse.gpkg",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := atomicfile.Check(out, gis.Path(a.Parcels), gis.Path(a.Points)); err != nil {
				return err
			}
			patches, err := a.Write(cmd.Context(), out, warner(cmd))
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s: %d polygons, with the field category\n", out, patches)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&a.Parcels, "parcels", "", "polygons")
	flags.StringVar(&a.Points, "points", "", "points with a label")
	flags.StringVar(&a.Field, "field", "", "the field with that label")
	flags.StringSliceVar(&a.Priority, "priority", nil, "the labels that count, the strongest first; A+B pools two")
	flags.StringVar(&a.CRS, "crs", "", crsHelp)
	flags.StringVar(&out, "out", "", "the .gpkg or .geojson file to write")
	require(cmd, "parcels", "points", "field", "priority", "out")
	return cmd
}
