package service

import (
	"context"
	"errors"
	"net/http/httptest"
	"testing"
	"time"

	"elasticd.io/elasticd/walkability/queue"
)

func TestALargeReportWaitsForTheOneBeforeIt(t *testing.T) {
	// It has no queue, so it fails if it does not wait.
	s := New(nil, nil, nil, UsualLimits)
	s.large.TryAcquire(1)
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if err := s.writeReport(httptest.NewRequestWithContext(ctx, "GET", "/", nil), queue.Status{Points: 100_000}, "map.html"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}
