package queue

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability"
)

const testToken = "a-token-for-workers"

// scene is a broker on a loopback port, with a server's queue and a worker that the test drives.
type scene struct {
	*testing.T
	folder, address, city string
	broker                *Broker
	server                *Queue
	worker                *worker
	index                 *walkability.Index
}

func newScene(t *testing.T) *scene {
	s := &scene{T: t, folder: t.TempDir()}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(errors.Join(err, free.Close()))
	s.address = free.Addr().String()
	s.start()
	t.Cleanup(func() { s.broker.Stop() })
	s.server, s.worker = s.connect(testToken), &worker{Queue: s.connect(testToken)}
	s.index, err = walkability.NewIndex(&walkability.City{Method: walkability.Method{Distance: 800, Buffer: 50, Categories: []string{"A"}}, Roads: []orb.LineString{{{0, 0}, {3000, 0}}}})
	s.must(err)
	s.city, err = s.server.Prepare(t.Context(), s.index)
	s.must(err)
	return s
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *scene) start() {
	var err error
	s.broker, err = StartBroker(s.folder, s.address, testToken)
	s.must(err)
}

func (s *scene) connect(token string) *Queue {
	q, err := Connect("nats://"+s.address, token)
	s.must(err)
	s.Cleanup(q.Close)
	return q
}

func (s *scene) submit(points int) string {
	var origins walkability.Origins
	for i := range points {
		origins.List = append(origins.List, walkability.Origin{ID: fmt.Sprint(i), At: orb.Point{float64(i), 10}})
	}
	status, err := s.server.Submit(s.Context(), s.city, origins)
	s.must(err)
	return status.ID
}

func (s *scene) work(chunks int) {
	for range chunks {
		message, err := s.worker.next(s.Context())
		s.must(err)
		s.must(s.worker.handle(s.Context(), message))
	}
}

func (s *scene) expect(id, state string, done int) {
	s.Helper()
	if status, err := s.server.Status(s.Context(), id); err != nil || status.State != state || status.Done != done {
		s.Fatalf("got %+v and %v, want %s with %d done", status, err, state, done)
	}
}

func (s *scene) expectResults(id string) {
	s.Helper()
	_, origins, got, err := s.server.Collect(s.Context(), id)
	s.must(err)
	want, err := s.index.ScoreAll(s.Context(), origins.List, walkability.Options{Outlines: true})
	if s.must(err); len(want) == 0 || !reflect.DeepEqual(got, want) {
		s.Error("the results differ from the scorer's own")
	}
}

func TestAChunkThatIsDoneTwiceCountsOnce(t *testing.T) {
	s := newScene(t)
	id := s.submit(70)
	slow, err := s.worker.next(t.Context())
	s.must(err)
	// As if it had been silent for too long.
	s.must(s.worker.connection.Publish(slow.Reply(), []byte("-NAK")))
	s.work(2)
	s.must(s.worker.handle(t.Context(), slow))
	s.expect(id, Running, 64)
	s.work(1)
	s.expect(id, Done, 70)
	s.expectResults(id)
	if backlog, err := s.server.Backlog(t.Context()); backlog != 0 || err != nil {
		t.Errorf("the backlog is %d: %v", backlog, err)
	}
}

func TestALargeJobDoesNotHoldUpASmallOne(t *testing.T) {
	s := newScene(t)
	large, small := s.submit(3000), s.submit(100)
	s.work(laneEnds[0] + 4)
	s.expect(small, Done, 100)
	s.expect(large, Running, 32*laneEnds[0])
}

func TestJobsThatComeTogetherEndOneByOne(t *testing.T) {
	s := newScene(t)
	ids := make([]string, 10)
	var class sync.WaitGroup
	for i := range ids {
		class.Go(func() { ids[i] = s.submit(100) })
	}
	class.Wait()
	s.work(20)
	done := slices.DeleteFunc(ids, func(id string) bool {
		status, _ := s.server.Status(t.Context(), id)
		return status.State != Done
	})
	if len(done) != 5 {
		t.Errorf("half the work has ended %d of 10 jobs", len(done))
	}
}

func TestJobsOutliveTheBrokerAndAWorker(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	id := s.submit(200)
	s.work(2)
	_, err := s.worker.next(t.Context())
	s.must(err)
	s.worker.Close()
	s.broker.Stop()
	s.start()

	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	go func() {
		defer stop()
		for status := (Status{}); status.State != Done && ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			status, _ = s.server.Status(ctx, id)
		}
	}()
	s.connect(testToken).Work(ctx, 2)
	s.expect(id, Done, 200)
	s.expectResults(id)
}

func TestAChunkThatKillsEveryWorkerFailsItsJob(t *testing.T) {
	s := newScene(t)
	id := s.submit(1)
	for range mostDeliveries {
		message, err := s.worker.next(t.Context())
		s.must(errors.Join(err, message.Nak()))
	}
	s.work(1)
	s.expect(id, Failed, 0)
}

func TestStrangersGetNothing(t *testing.T) {
	s := newScene(t)
	if err := s.connect("another-token-entirely").Ready(); err == nil {
		t.Error("a worker with the wrong token is let in")
	}
	s.submit(1)
	for _, id := range []string{"*", ">", "", strings.Repeat("A", 26)} {
		if _, err := s.server.Status(t.Context(), id); !errors.Is(err, ErrNoJob) {
			t.Errorf("%q: got %v", id, err)
		}
	}
	if _, err := StartBroker(s.folder, "", ""); !strings.Contains(fmt.Sprint(err), "is using") {
		t.Errorf("a second broker on the folder: got %v", err)
	}
	if _, err := StartBroker(t.TempDir(), s.address, testToken); !strings.Contains(fmt.Sprint(err), "in use") {
		t.Errorf("a second broker on the port: got %v", err)
	}
}
