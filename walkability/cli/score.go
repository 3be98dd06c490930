package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"elasticd.io/elasticd/internal/atomicfile"
	"elasticd.io/elasticd/internal/progress"
	"elasticd.io/elasticd/internal/shard"
	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/gis"
	"elasticd.io/elasticd/walkability/report"
)

const saveNormsHelp = "write the means and deviations that were used to this JSON file"

type scoring struct {
	sources          gis.Sources
	points, idField  string
	outs             []string
	norms, saveNorms string
	shard            shard.Shard
	opts             walkability.Options
	streets, quiet   bool
}

func scoreCommand() *cobra.Command {
	var s scoring
	cmd := &cobra.Command{
		Use:   "score",
		Short: "Score origins, and write a table, outlines or a map",
		Example: `  walkability score --roads city.osm.pbf --points schools.csv --population census.gpkg --population-field persons \
    --land-use zoning.shp --land-use-field use --categories Residential,Retail+Office,Park --out scores.csv --out map.html`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return s.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&s.points, "points", "", "the origins: a layer, or a CSV file with lon and lat, or x and y")
	flags.StringArrayVar(&s.outs, "out", nil, "a .csv, .geojson, .gpkg or .html file to write; may be several")
	addCityFlags(cmd, &s.sources)
	flags.StringVar(&s.idField, "id-field", "", "the origins' field to identify them by (default: id, or else their number)")
	flags.StringVar(&s.norms, "norms", "", "take z-scores against saved means and deviations")
	flags.StringVar(&s.saveNorms, "save-norms", "", saveNormsHelp)
	flags.Var(&s.shard, "shard", "score only this share, and leave it for walkability merge")
	flags.IntVar(&s.opts.Threads, "threads", 0, "threads to use (default: one for each CPU)")
	flags.BoolVarP(&s.quiet, "quiet", "q", false, "show no progress")
	require(cmd, "points", "out")
	return cmd
}

// check finds what it can before any work is done.
func (s *scoring) check() error {
	if s.saveNorms != "" && !s.shard.Whole() {
		return fmt.Errorf("a shard does not know the whole run's norms: give --save-norms to walkability merge")
	}
	for _, out := range s.outs {
		outlines, streets, err := report.Needs(out)
		if err != nil {
			return err
		}
		if !s.shard.Whole() && filepath.Dir(out) != filepath.Dir(s.outs[0]) {
			return fmt.Errorf("with --shard, %s and %s must be in one folder", s.outs[0], out)
		}
		s.opts.Outlines, s.streets = s.opts.Outlines || outlines, s.streets || streets
	}
	return cmp.Or(checkThreads(s.opts.Threads), checkOutputs(s.outs, s.saveNorms, append(s.sources.Paths(), gis.Path(s.points), s.norms)))
}

func checkOutputs(outs []string, saveNorms string, inputs []string) error {
	if saveNorms != "" {
		outs = append(slices.Clip(outs), saveNorms)
	}
	for i, out := range outs {
		if slices.ContainsFunc(outs[:i], func(other string) bool { return filepath.Clean(other) == filepath.Clean(out) }) {
			return fmt.Errorf("%s would be written twice: give each output its own name", out)
		}
		if err := atomicfile.Check(out, inputs...); err != nil {
			return err
		}
	}
	return nil
}

func (s *scoring) run(cmd *cobra.Command) error {
	if err := s.check(); err != nil {
		return err
	}
	city, frame, err := loadCity(cmd, s.sources)
	if err != nil {
		return err
	}
	norms, err := readNorms(s.norms, city.Method)
	if err != nil {
		return err
	}
	origins, err := frame.ReadOrigins(s.points, s.idField, warner(cmd))
	if err != nil {
		return err
	}
	index, err := walkability.NewIndex(city)
	if err != nil {
		return err
	}
	if !s.quiet {
		s.opts.Progress = progress.To(cmd.ErrOrStderr()).Start("scoring")
	}
	ours := walkability.Origins{Fields: origins.Fields, List: shard.Of(s.shard, origins.List)}
	results, err := index.ScoreAll(cmd.Context(), ours.List, s.opts)
	if err != nil {
		return err
	}
	run := report.NewRun(city, ours, results)
	if s.streets && s.shard.Index <= 1 {
		run.Streets = report.StreetsNear(city, origins.List)
	}
	if s.shard.Whole() {
		return writeReports(cmd, run, s.outs, norms, s.saveNorms)
	}
	return s.savePart(cmd, &report.Part{Shard: s.shard, Norms: norms, Run: run}, city, origins)
}

// savePart names the reports from the first one's folder, so that the parts can be moved.
func (s *scoring) savePart(cmd *cobra.Command, part *report.Part, city *walkability.City, origins walkability.Origins) error {
	for _, out := range s.outs {
		part.Outputs = append(part.Outputs, filepath.Base(out))
	}
	part.Recipe = report.RecipeOf(city, origins, part.Outputs, part.Norms)
	if err := part.Save(s.outs[0]); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "shard %s is done; once all are, run: walkability merge %s\n", s.shard, s.outs[0])
	return nil
}

func readNorms(path string, method walkability.Method) (*walkability.Norms, error) {
	if path == "" {
		return nil, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	norms, err := walkability.ParseNorms(text)
	if err != nil {
		return nil, fmt.Errorf("%s does not hold norms, as --save-norms writes them: %w", path, err)
	}
	if err := norms.Fit(method); err != nil {
		return nil, fmt.Errorf("the norms in %s do not fit: %w", path, err)
	}
	return norms, nil
}

// writeReports takes the run's own norms unless it is given some.
func writeReports(cmd *cobra.Command, run *report.Run, outs []string, norms *walkability.Norms, saveNorms string) error {
	if norms == nil {
		norms = new(walkability.NormsOf(run.Method, run.Results))
	}
	for _, out := range outs {
		if err := run.Write(cmd.Context(), out, *norms); err != nil {
			return err
		}
	}
	fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", strings.Join(outs, ", "), run.Summary())
	if saveNorms == "" {
		return nil
	}
	return atomicfile.Stream(saveNorms, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		return encoder.Encode(norms)
	})
}

func mergeCommand() *cobra.Command {
	var saveNorms string
	cmd := &cobra.Command{
		Use:     "merge FIRST_OUT",
		Short:   "Join the shards of a run, and write its outputs with z-scores over all origins",
		Example: "  walkability merge scores.csv",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			first := strings.TrimSuffix(filepath.Clean(args[0]), report.PartsFolder(""))
			whole, err := report.Merge(first)
			if err != nil {
				return err
			}
			outs := []string{first}
			for _, name := range whole.Outputs[1:] {
				outs = append(outs, filepath.Join(filepath.Dir(first), filepath.Base(name)))
			}
			if err := checkOutputs(outs, saveNorms, nil); err != nil {
				return err
			}
			if err := writeReports(cmd, whole.Run, outs, whole.Norms, saveNorms); err != nil {
				return err
			}
			return os.RemoveAll(report.PartsFolder(first))
		},
	}
	cmd.Flags().StringVar(&saveNorms, "save-norms", "", saveNormsHelp)
	return cmd
}
