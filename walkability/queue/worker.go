package queue

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"elasticd.io/elasticd/walkability"
)

// mostDeliveries gives up on a chunk that keeps killing its workers.
const mostDeliveries = 20

// Work scores chunks on some threads until the context ends, and then finishes those that it has.
func (q *Queue) Work(ctx context.Context, threads int) {
	var running sync.WaitGroup
	var trouble Trouble
	for range threads {
		running.Go(func() { (&worker{Queue: q}).run(ctx, &trouble) })
	}
	running.Wait()
}

type worker struct {
	*Queue
	lanes  []jetstream.Consumer
	scorer *walkability.Scorer
}

func (w *worker) run(ctx context.Context, trouble *Trouble) {
	for ctx.Err() == nil {
		message, err := w.next(ctx)
		if message != nil {
			err = w.handle(context.WithoutCancel(ctx), message)
		}
		if trouble.Note(ctx, err); err == nil {
			continue
		}
		w.lanes = nil
		select {
		case <-ctx.Done():
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// next takes from the first lane that has a chunk. If none has, it waits a little on the first, where all jobs start.
func (w *worker) next(ctx context.Context) (jetstream.Msg, error) {
	if err := w.Ready(); err != nil {
		return nil, err
	}
	for len(w.lanes) < lanes {
		lane, err := w.js.Consumer(ctx, taskStream, laneName(len(w.lanes)))
		if err != nil {
			return nil, err
		}
		w.lanes = append(w.lanes, lane)
	}
	for _, lane := range w.lanes {
		if message, err := first(lane.FetchNoWait(1)); message != nil || err != nil {
			return message, err
		}
	}
	return first(w.lanes[0].Fetch(1, jetstream.FetchMaxWait(time.Second)))
}

func first(batch jetstream.MessageBatch, err error) (jetstream.Msg, error) {
	if err != nil {
		return nil, err
	}
	if message := <-batch.Messages(); message != nil {
		return message, nil
	}
	return nil, batch.Error()
}

// handle acknowledges a chunk only once the broker has its result.
func (w *worker) handle(ctx context.Context, message jetstream.Msg) error {
	defer keepAlive(message)()
	var t task
	if err := decode(message.Data(), &t); err != nil {
		return errors.Join(err, message.Term())
	}
	if about, err := message.Metadata(); err == nil && about.NumDelivered > mostDeliveries {
		return w.fail(ctx, message, t, fmt.Sprintf("%d workers stopped while scoring it; they may need more memory", mostDeliveries))
	}
	index, err := w.index(ctx, t.City)
	if err != nil {
		return err
	}
	if w.scorer == nil || w.scorer.Index != index {
		w.scorer = index.Scorer()
	}
	results := make([]walkability.Result, len(t.Places))
	for i, place := range t.Places {
		results[i] = w.scorer.Score(place, true)
	}
	if _, err := w.js.Publish(ctx, resultSubject(t.Job, t.Chunk), encode(results)); errors.Is(err, nats.ErrMaxPayload) {
		return w.fail(ctx, message, t, "its outlines are larger than the broker's max_payload")
	} else if err != nil {
		return err
	}
	return message.DoubleAck(ctx)
}

func (w *worker) fail(ctx context.Context, message jetstream.Msg, t task, reason string) error {
	if _, err := w.js.Publish(ctx, resultSubject(t.Job, failure), fmt.Appendf(nil, "chunk %d failed: %s", t.Chunk+1, reason)); err != nil {
		return err
	}
	return message.DoubleAck(ctx)
}

// keepAlive puts off redelivery until stop is called.
func keepAlive(message jetstream.Msg) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for ticks := time.Tick(redelivery / 4); ; {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				_ = message.InProgress() // At worst the chunk is done twice.
			}
		}
	}()
	return stop
}
