package queue

import (
	"context"
	"log/slog"
	"sync"
)

// Trouble logs why the queue cannot be used once for each cause, and then that it can. It is safe to share.
type Trouble struct {
	mu    sync.Mutex
	cause string
}

// Note takes the outcome of a try.
func (t *Trouble) Note(ctx context.Context, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err != nil && err.Error() != t.cause:
		t.cause = err.Error()
		slog.Warn("waiting for the queue", "cause", err)
	case err == nil && t.cause != "":
		t.cause = ""
		slog.Info("the queue is ready")
	}
}
