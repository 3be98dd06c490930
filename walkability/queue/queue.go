// Package queue passes scoring from a server to stateless workers through NATS JetStream. All its state is in the
// broker: cities and jobs in an object store, chunks to do in one stream, and their results in another.
package queue

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"elasticd.io/elasticd/walkability"
)

const (
	// Retention is how long a job and its results are kept.
	Retention = 7 * 24 * time.Hour
	// A city is stored again once it is this old, and so outlives any job that names it.
	cityRenewal = 24 * time.Hour
	// redelivery is how long a worker may be silent before another gets its chunk.
	redelivery = 10 * time.Second

	// The names have the version of the format: gob, by the names of fields.
	taskStream, resultStream, bucket = "walkability-v1-tasks", "walkability-v1-results", "walkability-v1"
	taskPrefix, resultPrefix         = "walkability.v1.tasks.", "walkability.v1.results."
)

// laneEnds share the workers fairly. A job's first chunks go in the first lane, its next in the second, and so on, and
// workers take from the first lane that has any. A small job thus waits only for the start of others.
var laneEnds = [...]int{8, 64, 512}

const lanes = len(laneEnds) + 1

// Queue is a connection to the broker. It reconnects for ever, and calls fail while it is away.
type Queue struct {
	connection *nats.Conn
	js         jetstream.JetStream
	// refused is when the token last was. The connection forgets that during each new try.
	refused atomic.Pointer[time.Time]

	publishing sync.Mutex

	mu     sync.Mutex
	cities map[string]*walkability.Index
}

// Connect does not wait for the broker.
func Connect(url, token string) (*Queue, error) {
	return connect(url, token, nats.RetryOnFailedConnect(true))
}

func connect(url, token string, option nats.Option) (*Queue, error) {
	connection, err := nats.Connect(url, option, nats.Token(token), nats.Name("walkability"), nats.IgnoreAuthErrorAbort(),
		nats.MaxReconnects(-1), nats.ReconnectWait(500*time.Millisecond), nats.ReconnectBufSize(-1), nats.PingInterval(5*time.Second),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		// The cause would quote the URL, with any password in it.
		return nil, errors.New("the broker's URL is not of the form nats://host:4222")
	}
	js, err := jetstream.New(connection)
	return &Queue{connection: connection, js: js, cities: map[string]*walkability.Index{}}, err
}

// Close ends the connection.
func (q *Queue) Close() { q.connection.Close() }

// ErrAway is in all that Ready says.
var ErrAway = errors.New("there is no connection to the broker")

// Ready says why the broker cannot be used just now.
func (q *Queue) Ready() error {
	if q.connection.IsConnected() {
		return nil
	}
	if errors.Is(q.connection.LastError(), nats.ErrAuthorization) {
		q.refused.Store(new(time.Now()))
	}
	if at := q.refused.Load(); at != nil && time.Since(*at) < 5*time.Second {
		return fmt.Errorf("%w: it refuses the token", ErrAway)
	}
	return fmt.Errorf("%w: it is not answering", ErrAway)
}

// Prepare makes what is missing in the broker, and stores the city. It gives the name that jobs know the city by.
// It must be called again at least daily.
func (q *Queue) Prepare(ctx context.Context, index *walkability.Index) (city string, err error) {
	if err := q.Ready(); err != nil {
		return "", err
	}
	if err := q.declare(ctx); err != nil {
		return "", fmt.Errorf("setting up JetStream: %w", err)
	}
	store, err := q.js.CreateOrUpdateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: bucket, TTL: Retention + 2*cityRenewal})
	if err != nil {
		return "", err
	}
	data := encode(index.City)
	city = fmt.Sprintf("city-%.12x", sha256.Sum256(data))
	if info, err := store.GetInfo(ctx, city); err != nil || time.Since(info.ModTime) > cityRenewal {
		if _, err := store.PutBytes(ctx, city, data); err != nil {
			return "", fmt.Errorf("storing the city: %w", err)
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.cities[city] = index
	return city, nil
}

func (q *Queue) declare(ctx context.Context) error {
	tasks, err := q.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: taskStream, Subjects: []string{taskPrefix + "*"}, Retention: jetstream.WorkQueuePolicy, MaxAge: Retention,
	})
	if err != nil {
		return err
	}
	for lane := range lanes {
		if _, err := tasks.CreateOrUpdateConsumer(ctx, jetstream.ConsumerConfig{
			Durable: laneName(lane), FilterSubject: taskPrefix + laneName(lane), AckWait: redelivery, MaxAckPending: -1, MaxWaiting: 10_000,
		}); err != nil {
			return err
		}
	}
	// One message for each subject is what makes a chunk that is done twice count once.
	_, err = q.js.CreateOrUpdateStream(ctx, jetstream.StreamConfig{
		Name: resultStream, Subjects: []string{resultPrefix + ">"}, MaxMsgsPerSubject: 1, MaxAge: Retention + cityRenewal, AllowDirect: true,
	})
	return err
}

func laneName(lane int) string { return fmt.Sprint("lane-", lane) }

// index fetches a city once. Only the latest few are kept.
func (q *Queue) index(ctx context.Context, name string) (*walkability.Index, error) {
	const mostCities = 3
	q.mu.Lock()
	defer q.mu.Unlock()
	if index := q.cities[name]; index != nil {
		return index, nil
	}
	city := &walkability.City{}
	if err := q.fetch(ctx, name, city); err != nil {
		return nil, fmt.Errorf("fetching the city: %w", err)
	}
	index, err := walkability.NewIndex(city)
	if err != nil {
		return nil, err
	}
	if len(q.cities) >= mostCities {
		clear(q.cities)
	}
	q.cities[name] = index
	return index, nil
}

func (q *Queue) fetch(ctx context.Context, name string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	store, err := q.js.ObjectStore(ctx, bucket)
	if err != nil {
		return err
	}
	data, err := store.GetBytes(ctx, name)
	if err != nil {
		return err
	}
	return decode(data, into)
}

// Backlog counts the chunks that wait or are being scored.
func (q *Queue) Backlog(ctx context.Context) (int, error) {
	if err := q.Ready(); err != nil {
		return 0, err
	}
	tasks, err := q.js.Stream(ctx, taskStream)
	if err != nil {
		return 0, err
	}
	return int(tasks.CachedInfo().State.Msgs), nil
}

func encode(value any) []byte {
	var data bytes.Buffer
	_ = gob.NewEncoder(&data).Encode(value) // It is plain data.
	return data.Bytes()
}

func decode(data []byte, into any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(into) }
