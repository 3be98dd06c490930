package classroom

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"elasticd.io/elasticd/e2e/lab"
)

const (
	pointsEach = 100

	// These are the same files as servers see them.
	sharedImage = lab.SharedStore + "/walkability.tar"
	sharedCity  = lab.SharedStore + "/city"
)

// Assignment is one client's points, and what `walkability score` makes of them.
type Assignment struct{ points, scores []byte }

// ShareImage stands in for a registry: it puts the archive of `make package` where servers can load it.
func ShareImage(l *lab.Lab) error {
	archive, err := os.ReadFile(filepath.Join(l.Checkout, "dist", "walkability.tar"))
	if err != nil {
		return fmt.Errorf("%w; run `make package`", err)
	}
	return errors.Join(os.MkdirAll(l.SharedStoreDir(), 0o700), os.WriteFile(onHost(l, sharedImage), archive, 0o644))
}

// ShareTown puts the sample town where servers can mount it, and deals out distinct points in it.
func ShareTown(ctx context.Context, l *lab.Lab, clients int) ([]Assignment, error) {
	city := onHost(l, sharedCity)
	if err := walkability(ctx, l, "sample", city, "--points", strconv.Itoa(clients*pointsEach)); err != nil {
		return nil, err
	}
	// The files must be readable for the image's user, whatever the umask.
	if err := run(exec.CommandContext(ctx, "chmod", "-R", "a+rX", city)); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(city, "points.csv"))
	if err != nil {
		return nil, err
	}
	lines := slices.Collect(bytes.Lines(text))
	header, rows := lines[0], lines[1:]
	if places := countPlaces(rows); places != clients*pointsEach {
		return nil, fmt.Errorf("the sample has %d distinct points, not %d", places, clients*pointsEach)
	}
	assignments := make([]Assignment, clients)
	var scoring errgroup.Group
	scoring.SetLimit(runtime.NumCPU())
	for i := range assignments {
		a := &assignments[i]
		a.points = slices.Concat(header, bytes.Join(rows[i*pointsEach:][:pointsEach], nil))
		scoring.Go(func() (err error) { a.scores, err = score(ctx, l, a.points); return err })
	}
	return assignments, scoring.Wait()
}

func countPlaces(rows [][]byte) int {
	places := map[string]bool{}
	for _, row := range rows {
		_, place, _ := bytes.Cut(row, []byte(","))
		places[string(place)] = true
	}
	return len(places)
}

func score(ctx context.Context, l *lab.Lab, points []byte) ([]byte, error) {
	folder, err := os.MkdirTemp(l.SharedStoreDir(), "score")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	city, in, out := onHost(l, sharedCity), filepath.Join(folder, "points.csv"), filepath.Join(folder, "scores.csv")
	if err := os.WriteFile(in, points, 0o644); err != nil {
		return nil, err
	}
	if err := walkability(ctx, l, "score", "--roads", city+"/roads.geojson",
		"--population", city+"/population.geojson", "--population-field", "population",
		"--land-use", city+"/landuse.geojson", "--land-use-field", "category", "--points", in, "--out", out); err != nil {
		return nil, err
	}
	return os.ReadFile(out)
}

func walkability(ctx context.Context, l *lab.Lab, args ...string) error {
	return run(exec.CommandContext(ctx, filepath.Join(l.Checkout, "bin", "walkability"), args...))
}

func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", cmd, err, output)
	}
	return nil
}

// onHost returns the caller's path for one in lab.SharedStore.
func onHost(l *lab.Lab, shared string) string {
	return l.SharedStoreDir() + strings.TrimPrefix(shared, lab.SharedStore)
}
