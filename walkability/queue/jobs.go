package queue

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability"
)

// ErrNoJob is for an id that never was, or has expired.
var ErrNoJob = errors.New("there is no such job; results are kept for 7 days")

// The states of a job.
const (
	Running = "running"
	Done    = "done"
	Failed  = "failed"
)

// Status is how far a job is. Its ID cannot be guessed.
type Status struct {
	ID     string `json:"id"`
	State  string `json:"state"`
	Points int    `json:"points"`
	Done   int    `json:"done"`
	Error  string `json:"error,omitempty"`
}

type job struct {
	City      string
	Origins   walkability.Origins
	ChunkSize int
}

// task is a chunk to score.
type task struct {
	Job, City string
	Chunk     int
	Places    []orb.Point
}

// failure stands in a result's subject for the chunk, where one cannot be scored.
const failure = "failure"

func resultSubject(job string, chunk any) string { return fmt.Sprint(resultPrefix, job, ".", chunk) }

// chunkSize keeps a chunk's work, and its outlines, about the same for any walk.
func chunkSize(method walkability.Method) int {
	const usual = 32
	return max(1, min(usual, int(usual*(800/method.Distance)*(800/method.Distance)*min(method.Buffer/50, 1))))
}

// Submit queues origins to be scored against a prepared city. The job exists only once all its chunks are queued.
func (q *Queue) Submit(ctx context.Context, city string, origins walkability.Origins) (Status, error) {
	index, err := q.index(ctx, city)
	if err != nil {
		return Status{}, err
	}
	id, size := rand.Text(), chunkSize(index.Method)
	var tasks [][]byte
	for some := range slices.Chunk(origins.List, size) {
		t := task{Job: id, City: city, Chunk: len(tasks)}
		for _, origin := range some {
			t.Places = append(t.Places, origin.At)
		}
		tasks = append(tasks, encode(t))
	}
	for chunk := 0; chunk < len(tasks); chunk += laneEnds[0] {
		if err := q.publish(ctx, sort.SearchInts(laneEnds[:], chunk+1), tasks[chunk:min(chunk+laneEnds[0], len(tasks))]); err != nil {
			return Status{}, err
		}
	}
	store, err := q.js.ObjectStore(ctx, bucket)
	if err != nil {
		return Status{}, err
	}
	// Status reads these, and not the origins.
	counts := map[string]string{"points": strconv.Itoa(len(origins.List)), "chunkSize": strconv.Itoa(size)}
	_, err = store.Put(ctx, jetstream.ObjectMeta{Name: jobName(id), Metadata: counts}, bytes.NewReader(encode(job{city, origins, size})))
	return Status{ID: id, State: Running, Points: len(origins.List)}, err
}

// publish keeps a few chunks together. Were those of a class dealt in turn, every job would end as late as the last.
func (q *Queue) publish(ctx context.Context, lane int, tasks [][]byte) error {
	q.publishing.Lock()
	defer q.publishing.Unlock()
	for _, t := range tasks {
		if _, err := q.js.Publish(ctx, taskPrefix+laneName(lane), t); err != nil {
			return err
		}
	}
	return nil
}

func jobName(id string) string { return "job-" + id }

// An id goes into subjects, where other characters would be wildcards.
var validID = regexp.MustCompile(`^[A-Z2-7]{26}$`)

// Status counts a job's finished chunks.
func (q *Queue) Status(ctx context.Context, id string) (Status, error) {
	if !validID.MatchString(id) {
		return Status{}, ErrNoJob
	}
	if err := q.Ready(); err != nil {
		return Status{}, err
	}
	store, err := q.js.ObjectStore(ctx, bucket)
	if err != nil {
		return Status{}, err
	}
	info, err := store.GetInfo(ctx, jobName(id))
	if errors.Is(err, jetstream.ErrObjectNotFound) || err == nil && time.Since(info.ModTime) > Retention {
		return Status{}, ErrNoJob
	} else if err != nil {
		return Status{}, err
	}
	results, err := q.js.Stream(ctx, resultStream)
	if err != nil {
		return Status{}, err
	}
	finished, err := results.Info(ctx, jetstream.WithSubjectFilter(resultSubject(id, "*")))
	if err != nil {
		return Status{}, err
	}
	points, _ := strconv.Atoi(info.Metadata["points"])
	size, _ := strconv.Atoi(info.Metadata["chunkSize"])
	if _, failed := finished.State.Subjects[resultSubject(id, failure)]; failed {
		reason, err := results.GetLastMsgForSubject(ctx, resultSubject(id, failure))
		if err != nil {
			return Status{}, err
		}
		return Status{ID: id, State: Failed, Points: points, Error: string(reason.Data)}, nil
	}
	status := Status{ID: id, State: Running, Points: points, Done: min(points, size*len(finished.State.Subjects))}
	if status.Done == points {
		status.State = Done
	}
	return status, nil
}

// Collect joins the results of a job that is done, by the number of each chunk.
func (q *Queue) Collect(ctx context.Context, id string) (*walkability.City, walkability.Origins, []walkability.Result, error) {
	var j job
	if err := q.fetch(ctx, jobName(id), &j); err != nil {
		return nil, j.Origins, nil, err
	}
	index, err := q.index(ctx, j.City)
	if err != nil {
		return nil, j.Origins, nil, err
	}
	results, err := q.results(ctx, id, j)
	return index.City, j.Origins, results, err
}

func (q *Queue) results(ctx context.Context, id string, j job) (all []walkability.Result, err error) {
	stream, err := q.js.Stream(ctx, resultStream)
	if err != nil {
		return nil, err
	}
	for chunk := 0; len(all) < len(j.Origins.List); chunk++ {
		message, err := stream.GetLastMsgForSubject(ctx, resultSubject(id, chunk))
		if err != nil {
			return nil, err
		}
		var some []walkability.Result
		if err := decode(message.Data, &some); err != nil || len(some) != min(j.ChunkSize, len(j.Origins.List)-len(all)) {
			return nil, fmt.Errorf("chunk %d of the job is damaged", chunk)
		}
		all = append(all, some...)
	}
	return all, nil
}
