// Command bench measures elasticd beside a baseline, in one run.
// Its last line is the two medians as JSON. They are costs, so lower is better.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strings"

	"elasticd.io/elasticd/e2e/lab"
)

type benchmark struct {
	unit  string
	needs lab.Options
	// virtual benchmarks need no lab, and are given none.
	virtual bool
	run     func(context.Context, *lab.Lab) (samples, error)
}

// samples holds one cost of each side for each round.
type samples struct{ ours, baseline []float64 }

var benchmarks = map[string]benchmark{
	"batch":             {unit: "s", virtual: true, run: queue},
	"fusion":            {unit: "cpu-s", virtual: true, run: fusion},
	"fusion-large":      {unit: "s", virtual: true, run: paperScene},
	"migration":         {unit: "s", run: migration},
	"reaction":          {unit: "s", needs: lab.Options{MetricsServer: true}, run: reaction},
	"scale-out":         {unit: "s", needs: lab.Options{OpenStackOnly: true}, run: scaleOut},
	"walkability":       {unit: "cpu-s", virtual: true, run: walkabilityScore},
	"walkability-class": {unit: "s", needs: lab.Options{MetricsServer: true}, run: class},
}

func main() {
	name := strings.Join(os.Args[1:], " ")
	chosen, known := benchmarks[name]
	if !known {
		fmt.Fprintln(os.Stderr, "usage: bench", strings.Join(slices.Sorted(maps.Keys(benchmarks)), "|"))
		os.Exit(2)
	}
	run := func(l *lab.Lab) int {
		if err := report(name, chosen, l); err != nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
			return 1
		}
		return 0
	}
	if chosen.virtual {
		os.Exit(run(nil))
	}
	lab.Main(chosen.needs, run)
}

func report(name string, b benchmark, l *lab.Lab) error {
	measured, err := b.run(context.Background(), l)
	if err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(struct {
		Name     string  `json:"name"`
		Unit     string  `json:"unit"`
		Ours     float64 `json:"ours"`
		Baseline float64 `json:"baseline"`
	}{name, b.unit, median(measured.ours), median(measured.baseline)})
}

// median is rounded to three decimals.
func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	middle := (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
	return math.Round(middle*1000) / 1000
}

// progress goes to standard error, so that the result is the last line of standard output.
func progress(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
