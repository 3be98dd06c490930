// Command pestarfm fuses satellite images, and runs other raster operators.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"elasticd.io/elasticd/fusion/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := cli.New().ExecuteContext(ctx); err != nil {
		os.Exit(1)
	}
}
