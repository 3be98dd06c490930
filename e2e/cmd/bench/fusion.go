package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"elasticd.io/elasticd/e2e/lab"
)

var sceneFiles = [5]string{"f1", "c1", "f2", "c2", "cp"}

func fuse(scene, out string, flags ...string) []string {
	command := []string{program("pestarfm"), "fuse", "--out", out}
	for i, flag := range []string{"--fine1", "--coarse1", "--fine2", "--coarse2", "--coarse"} {
		command = append(command, flag, filepath.Join(scene, sceneFiles[i]+".tif"))
	}
	return append(command, flags...)
}

func sampleScene(ctx context.Context, scene string, flags ...string) error {
	err := execute(ctx, append([]string{program("pestarfm"), "sample", scene}, flags...)...)
	for i, name := range []string{"fine1", "coarse1", "fine2", "coarse2", "coarse"} {
		err = cmp.Or(err, os.Rename(filepath.Join(scene, name+".tif"), filepath.Join(scene, sceneFiles[i]+".tif")))
	}
	return err
}

// fusionRace runs pestarfm and the plain C program in turn.
type fusionRace struct{ scratch string }

func (r fusionRace) baseline() string { return filepath.Join(r.scratch, "plain") }
func (r fusionRace) out() string      { return filepath.Join(r.scratch, "out.tif") }

func (r fusionRace) run(ctx context.Context, name, scene string, window, rounds int, environment ...string) (s samples, err error) {
	environment = append(environment, "VALIDSTD=1", fmt.Sprint("HW=", window/2))
	for range rounds {
		ours, err := measure(ctx, nil, fuse(scene, r.out(), "--threads", "1", "--window", strconv.Itoa(window))...)
		if err != nil {
			return s, err
		}
		theirs, err := measure(ctx, environment, r.baseline(), scene, r.out())
		if err != nil {
			return s, err
		}
		s.ours, s.baseline = append(s.ours, ours.cpu), append(s.baseline, theirs.cpu)
	}
	progress("%-12s %6.2f s against %6.2f s: %.1f times as fast", name, median(s.ours), median(s.baseline), median(s.baseline)/median(s.ours))
	return s, nil
}

func fusion(ctx context.Context, _ *lab.Lab) (samples, error) {
	scratch, err := os.MkdirTemp("", "fusion")
	if err != nil {
		return samples{}, err
	}
	defer os.RemoveAll(scratch)
	race := fusionRace{scratch}
	err = execute(ctx, "sh", "-c", `gcc -O3 -march=native "$1" -o "$2" $(gdal-config --cflags) $(gdal-config --libs) -lm`, "sh",
		reference("fusion/baseline/plain.c"), race.baseline())
	if err != nil {
		return samples{}, err
	}
	for _, v := range sceneVariants {
		scene := filepath.Join(scratch, v.name)
		if err := v.write(ctx, reference("fusion/scenes"), scene); err != nil {
			return samples{}, err
		}
		if _, err := race.run(ctx, v.name, scene, v.window, 1, v.environment...); err != nil {
			return samples{}, err
		}
	}
	if err := race.threads(ctx, filepath.Join(scratch, "sample")); err != nil {
		return samples{}, err
	}
	return race.run(ctx, "main scene", reference("fusion/scenes"), 51, 7)
}

func (r fusionRace) threads(ctx context.Context, scene string) error {
	if err := sampleScene(ctx, scene, "--size", "2000x2000"); err != nil {
		return err
	}
	var walls [2][]float64
	for round := range 6 {
		took, err := measure(ctx, nil, fuse(scene, r.out(), "--threads", strconv.Itoa(1+round%2))...)
		if err != nil {
			return err
		}
		walls[round%2] = append(walls[round%2], took.wall)
	}
	progress("two threads  %6.2f s against %6.2f s for one: %.2f times as fast", median(walls[1]), median(walls[0]), median(walls[0])/median(walls[1]))
	return nil
}

// paperScene fuses a synthetic scene of the size that Huang et al. (2021) did. The baseline is their time on a cluster.
func paperScene(ctx context.Context, _ *lab.Lab) (samples, error) {
	scene, err := os.MkdirTemp("", "fusion")
	if err != nil {
		return samples{}, err
	}
	defer os.RemoveAll(scene)
	if err := sampleScene(ctx, scene, "--size", "24886x23655", "--bands", "1"); err != nil {
		return samples{}, err
	}
	took, err := measure(ctx, nil, fuse(scene, filepath.Join(scene, "out.tif"), "--window", "5")...)
	progress("%.0f s, %.0f CPU seconds, %.0f MiB", took.wall, took.cpu, took.mebibytes)
	return samples{[]float64{took.wall}, []float64{126}}, err
}
