package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// cost is what a whole process took.
type cost struct{ cpu, wall, mebibytes float64 }

// measure runs a command, with more environment variables.
func measure(ctx context.Context, environment []string, command ...string) (cost, error) {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), environment...)
	started := time.Now()
	if output, err := cmd.CombinedOutput(); err != nil {
		return cost{}, fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	state := cmd.ProcessState
	return cost{(state.UserTime() + state.SystemTime()).Seconds(), time.Since(started).Seconds(), float64(state.SysUsage().(*syscall.Rusage).Maxrss) / 1024}, nil
}

func execute(ctx context.Context, command ...string) error {
	_, err := measure(ctx, nil, command...)
	return err
}

// program is one that make has built. Benchmarks run in the folder e2e.
func program(name string) string { return filepath.Join("..", "bin", name) }

// reference is a path in the reference data, which is not part of this project.
func reference(path string) string { return filepath.Join("..", "..", "shared", path) }
