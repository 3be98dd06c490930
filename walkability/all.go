package walkability

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/paulmach/orb"

	"elasticd.io/elasticd/internal/progress"
)

// Options say how many origins are scored.
type Options struct {
	// Threads defaults to the number of CPUs.
	Threads  int
	Outlines bool
	Progress progress.Func
}

// ScoreAll gives a result for each origin.
func (x *Index) ScoreAll(ctx context.Context, origins []Origin, opts Options) ([]Result, error) {
	threads, order := cmp.Or(opts.Threads, runtime.GOMAXPROCS(0)), make([]int, len(origins))
	keys := make([]uint64, len(origins))
	for i, origin := range origins {
		order[i], keys[i] = i, x.nearnessKey(origin.At)
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(keys[a], keys[b]) })
	batches := make(chan []int, len(origins))
	for batch := range slices.Chunk(order, min(1+len(origins)/(8*threads), 500)) {
		batches <- batch
	}
	close(batches)

	results := make([]Result, len(origins))
	var workers sync.WaitGroup
	var mu sync.Mutex
	done := 0
	for range min(threads, len(batches)) {
		workers.Go(func() {
			scorer := x.Scorer()
			for batch := range batches {
				for _, i := range batch {
					if ctx.Err() != nil {
						return
					}
					results[i] = scorer.Score(origins[i].At, opts.Outlines)
				}
				mu.Lock()
				if done += len(batch); opts.Progress != nil {
					opts.Progress(done, len(origins))
				}
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return results, context.Cause(ctx)
}

// nearnessKey is the Z-order of a point's 64 m square.
func (x *Index) nearnessKey(p orb.Point) (key uint64) {
	const bits = 18
	column, row := uint64(int64((p[0]-x.centre[0])/64)+1<<(bits-1)), uint64(int64((p[1]-x.centre[1])/64)+1<<(bits-1))
	for bit := range bits {
		key |= (column>>bit&1)<<(2*bit) | (row>>bit&1)<<(2*bit+1)
	}
	return key
}
