package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"

	"elasticd.io/elasticd/e2e/lab"
)

const cityCategories = "Residential,Commercial,Education,Health"

func portoAlegre(name string) string {
	return reference("walkability/portoalegre/" + name + ".geojson")
}

// walkabilityScore races the command against the GeoPandas baseline, which takes a minute a round.
func walkabilityScore(ctx context.Context, _ *lab.Lab) (s samples, err error) {
	scratch, err := os.MkdirTemp("", "walkability")
	if err != nil {
		return s, err
	}
	defer os.RemoveAll(scratch)
	python, err := geoPandas(ctx)
	if err != nil {
		return s, err
	}
	points := filepath.Join(scratch, "points.geojson")
	score := func(out string) (cost, error) {
		return measure(ctx, nil, program("walkability"), "score", "--roads", portoAlegre("roads"), "--points", points, "--threads", "1",
			"--population", portoAlegre("population"), "--population-field", "population", "--land-use", portoAlegre("landuse"),
			"--land-use-field", "category", "--categories", cityCategories, "--out", filepath.Join(scratch, out))
	}
	if err := scatter(points, 3000); err != nil {
		return s, err
	}
	theirs, err := measure(ctx, []string{"OPENBLAS_NUM_THREADS=1", "PROJ_DATA=" + filepath.Join(python, "../../share/proj")}, python, reference("walkability/baseline.py"),
		portoAlegre("roads"), points, portoAlegre("population"), portoAlegre("landuse"), "800", "50", filepath.Join(scratch, "theirs.csv"),
		"--pop-field", "population", "--lu-field", "category", "--categories", cityCategories)
	if err != nil {
		return s, err
	}
	outs, seconds := []string{"out.csv", "out.geojson", "out.gpkg", "out.html"}, map[string][]float64{}
	for _, out := range slices.Repeat(outs, 3) {
		ours, err := score(out)
		if err != nil {
			return s, err
		}
		seconds[out] = append(seconds[out], ours.cpu)
	}
	if err := scatter(points, 30_000); err != nil {
		return s, err
	}
	for _, out := range outs {
		many, err := score(out)
		if err != nil {
			return s, err
		}
		progress("%-12s %5.2f s against %.1f s: %3.0f times as fast; 30,000 origins take %4.1f s and %.0f MiB",
			out, median(seconds[out]), theirs.cpu, theirs.cpu/median(seconds[out]), many.cpu, many.mebibytes)
	}
	return samples{seconds[outs[0]], []float64{theirs.cpu}}, nil
}

// geoPandas gives a Python that has it.
func geoPandas(ctx context.Context) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	prefix := filepath.Join(cache, "elasticd", "geopandas")
	python := filepath.Join(prefix, "bin", "python")
	if _, err := os.Stat(python); err == nil {
		return python, nil
	}
	progress("installing GeoPandas into %s", prefix)
	return python, execute(ctx, "micromamba", "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "geopandas", "scipy")
}

// scatter writes distinct origins, each within 100 m of one of the city's bus stops on both axes.
func scatter(path string, count int) error {
	type point struct {
		Type        string     `json:"type"`
		Coordinates [2]float64 `json:"coordinates"`
	}
	type feature struct {
		Type       string            `json:"type"`
		Properties map[string]string `json:"properties"`
		Geometry   point             `json:"geometry"`
	}
	var layer struct {
		Type     string          `json:"type"`
		CRS      json.RawMessage `json:"crs"`
		Features []feature       `json:"features"`
	}
	text, err := os.ReadFile(portoAlegre("points"))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, &layer); err != nil {
		return err
	}
	stops, random := layer.Features, rand.New(rand.NewPCG(1, 1))
	layer.Features = nil
	for i := range count {
		at := stops[i%len(stops)].Geometry
		at.Coordinates = [2]float64{at.Coordinates[0] + 200*random.Float64() - 100, at.Coordinates[1] + 200*random.Float64() - 100}
		layer.Features = append(layer.Features, feature{"Feature", map[string]string{"id": fmt.Sprint(i)}, at})
	}
	if text, err = json.Marshal(layer); err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o666)
}
