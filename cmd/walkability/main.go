// Command walkability scores places by the streets within a walk of them.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"elasticd.io/elasticd/walkability/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	if err := cli.New().ExecuteContext(ctx); err != nil {
		os.Exit(1)
	}
}
