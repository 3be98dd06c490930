// Package service is the web page and the HTTP API in front of the queue.
package service

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/gis"
	"elasticd.io/elasticd/walkability/queue"
)

//go:embed page
var page embed.FS

// Limits bound what clients may ask for.
type Limits struct {
	UploadBytes, Points int
	// Uploads may come in a Burst, and then at a Rate a second, while the backlog is under Chunks.
	Burst, Chunks int
	Rate          float64
}

// UsualLimits leave room for three classes of 300 at once.
var UsualLimits = Limits{UploadBytes: 32 << 20, Points: 100_000, Burst: 1000, Rate: 20, Chunks: 100_000}

// Service scores uploads against one city.
type Service struct {
	queue  *queue.Queue
	index  *walkability.Index
	frame  *gis.Frame
	limits Limits
	// city is its name in the broker, once it is there.
	city    atomic.Pointer[string]
	uploads *rate.Limiter
	// busy bounds the memory of reading uploads and writing reports. Those of large jobs take turns apart, so
	// that they hold up no others.
	busy, large *semaphore.Weighted
}

// New makes a service that refuses uploads until Maintain has stored the city.
func New(q *queue.Queue, index *walkability.Index, frame *gis.Frame, limits Limits) *Service {
	return &Service{
		queue: q, index: index, frame: frame, limits: limits,
		uploads: rate.NewLimiter(rate.Limit(limits.Rate), limits.Burst), busy: semaphore.NewWeighted(int64(runtime.GOMAXPROCS(0) + 2)),
		large: semaphore.NewWeighted(1),
	}
}

// Prepare sets up the broker.
func (s *Service) Prepare(ctx context.Context) error {
	city, err := s.queue.Prepare(ctx, s.index)
	if err == nil {
		s.city.Store(&city)
	}
	return err
}

// Maintain prepares the broker again every hour, and whenever that has failed or the broker has lost its state.
func (s *Service) Maintain(ctx context.Context) {
	prepared, failed := time.Now(), false
	var trouble queue.Trouble
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		if _, err := s.queue.Backlog(ctx); err == nil && s.city.Load() != nil && !failed && time.Since(prepared) < time.Hour {
			continue
		}
		err := s.Prepare(ctx)
		prepared, failed = time.Now(), err != nil
		trouble.Note(ctx, err)
	}
}

// Handler asks for the token on the API. With none, it answers only to a loopback name.
func (s *Service) Handler(token string) http.Handler {
	api := http.NewServeMux()
	api.Handle("GET /api/city", handler(s.describe))
	api.Handle("POST /api/jobs", handler(s.submit))
	api.Handle("GET /api/jobs/{id}", handler(s.status))
	api.Handle("GET /api/jobs/{id}/{file}", handler(s.download))
	api.Handle("/", handler(func(http.ResponseWriter, *http.Request) error {
		return refusal{http.StatusNotFound, errors.New("the API is POST /api/jobs, and GET /api/jobs/ID, /api/jobs/ID/FILE and /api/city")}
	}))

	metrics := prometheus.NewRegistry()
	metrics.MustRegister(backlog{s.queue})
	files, _ := fs.Sub(page, "page")
	routes := http.NewServeMux()
	routes.Handle("/api/", requireToken(token, api))
	routes.Handle("/metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	routes.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	routes.Handle("/", withPolicy("default-src 'self'; img-src data:; frame-ancestors 'none'", http.FileServerFS(files)))
	return guard(token, routes)
}

// refusal is an error that the client is told as it is.
type refusal struct {
	status int
	error
}

// handler answers any error in JSON.
type handler func(http.ResponseWriter, *http.Request) error

func (h handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	err := h(w, r)
	if err == nil {
		return
	}
	var refused refusal
	switch {
	case errors.As(err, &refused):
	case errors.Is(err, queue.ErrNoJob):
		refused = refusal{http.StatusNotFound, err}
	default:
		// Maintain tells of a lost broker, once.
		if r.Context().Err() == nil && !errors.Is(err, queue.ErrAway) {
			slog.Warn("a request failed", "route", r.Pattern, "cause", err)
		}
		refused = refusal{http.StatusServiceUnavailable, errors.New("the queue is not available just now; try again")}
	}
	if refused.status == http.StatusServiceUnavailable || refused.status == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "2")
	}
	reply(w, refused.status, map[string]string{"error": refused.Error()})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The client has gone.
}

func (s *Service) describe(w http.ResponseWriter, _ *http.Request) error {
	reply(w, http.StatusOK, map[string]any{"method": s.index.Method, "crs": s.frame.Name, "mostPoints": s.limits.Points, "mostBytes": s.limits.UploadBytes})
	return nil
}

// backlog exports nothing while the broker is away, since a zero would scale the workers down.
type backlog struct{ queue *queue.Queue }

var backlogChunks = prometheus.NewDesc("walkability_backlog_chunks", "Chunks of points that wait or are being scored.", nil, nil)

func (backlog) Describe(to chan<- *prometheus.Desc) { to <- backlogChunks }

func (b backlog) Collect(to chan<- prometheus.Metric) {
	if chunks, err := b.queue.Backlog(context.Background()); err == nil {
		to <- prometheus.MustNewConstMetric(backlogChunks, prometheus.GaugeValue, float64(chunks))
	}
}
