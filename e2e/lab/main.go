package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"

	"elasticd.io/elasticd/e2e/lab/internal/install"
	"elasticd.io/elasticd/e2e/lab/internal/site"
)

// AttachVariable is the environment variable that names a lab kept up by `make lab`.
// When it is set, Main enters that lab instead of booting one.
const AttachVariable = "ELASTICD_LAB"

const (
	// insideVariable tells the second run of the program which lab it is in.
	insideVariable = "ELASTICD_LAB_INSIDE"
	// lifelineFD is the second run's end of a pipe that closes when the first run dies.
	lifelineFD = 3

	exitInterrupted = 130
)

// Options says what a program needs of the lab. The zero value boots all of it.
type Options struct {
	// OpenStackOnly leaves out Kubernetes and the product's binaries. Servers do not run their user_data.
	OpenStackOnly bool
	// MetricsServer installs metrics-server for StartMetricsServer. The first time, that takes minutes.
	MetricsServer bool
	// Docker gives servers the service docker, which `systemctl start docker` starts.
	Docker bool
	// SkipProduct does not build elasticd, elasticctl and elasticd-agent.
	SkipProduct bool
}

// Main installs what is missing, builds the product, boots a lab, calls run inside it, cleans up
// and exits with run's result. It never returns.
//
// To get inside, Main runs the whole program a second time with the same arguments,
// so call it first thing in main or TestMain.
func Main(options Options, run func(*Lab) int) {
	code, err := dispatch(options, run)
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		code = 1
	}
	os.Exit(code)
}

func dispatch(options Options, run func(*Lab) int) (int, error) {
	if os.Geteuid() != 0 {
		if testing.Testing() {
			fmt.Println("lab: skipped, because the lab needs root")
			return 0, nil
		}
		return 0, errors.New("the lab needs root")
	}
	checkout, err := install.FindCheckout()
	if err != nil {
		return 0, err
	}
	if state := os.Getenv(insideVariable); state != "" {
		return runInside(site.State(state), checkout, options, run)
	}

	spec, err := install.Ensure(checkout, install.Needs{
		Kubernetes:    !options.OpenStackOnly,
		Product:       !options.OpenStackOnly && !options.SkipProduct,
		MetricsServer: options.MetricsServer,
		Docker:        options.Docker,
	})
	if err != nil {
		return 0, err
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	var code int
	if name := os.Getenv(AttachVariable); name != "" {
		code, err = attach(ctx, site.State(name), spec)
	} else {
		code, err = bootAndEnter(ctx, spec)
	}
	if ctx.Err() != nil {
		return exitInterrupted, nil
	}
	return code, err
}

func attach(ctx context.Context, state site.State, wanted site.Spec) (int, error) {
	if !state.InUse() {
		return 0, fmt.Errorf("%s=%s is not a running lab: unset it, or start one with `make lab`", AttachVariable, state)
	}
	running, err := state.Spec()
	if err != nil {
		return 0, err
	}
	if running.OpenStackOnly && !wanted.OpenStackOnly {
		return 0, fmt.Errorf("%s=%s runs no Kubernetes", AttachVariable, state)
	}
	if running.ProductDir != wanted.ProductDir {
		return 0, fmt.Errorf("%s=%s belongs to another checkout", AttachVariable, state)
	}
	return enter(ctx, state)
}

func bootAndEnter(ctx context.Context, spec site.Spec) (int, error) {
	lab, err := startKeeper(spec)
	if err != nil {
		return 0, err
	}
	code := 0
	state, err := lab.awaitBoot(ctx)
	if err == nil {
		code, err = enter(ctx, state)
	}
	failed := (err != nil || code != 0) && code != exitInterrupted && ctx.Err() == nil
	return code, errors.Join(err, lab.stop(failed))
}

// enter runs this program again inside the lab and returns its exit code.
func enter(ctx context.Context, state site.State) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	lifeline, held, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer lifeline.Close()
	defer held.Close()

	cmd := exec.CommandContext(ctx, state.EnterScript(), append([]string{self}, os.Args[1:]...)...)
	cmd.Env = append(os.Environ(), insideVariable+"="+string(state))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.ExtraFiles = []*os.File{lifeline}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return 0, fmt.Errorf("enter the lab: %w", err)
	}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

func runInside(state site.State, checkout string, options Options, run func(*Lab) int) (int, error) {
	syscall.CloseOnExec(lifelineFD)
	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		os.Exit(exitInterrupted)
	}()
	if err := os.Unsetenv(insideVariable); err != nil {
		return 0, err
	}
	l, err := open(state, checkout, options)
	if err != nil {
		return 0, err
	}
	return run(l), nil
}
