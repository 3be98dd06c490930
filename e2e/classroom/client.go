package classroom

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// token is the one in overlay/kustomization.yaml.
	token = "the-token-of-the-class"
	// pause comes between two looks at a job, and before a retry.
	pause = time.Second
)

var errAway = errors.New("the service is away")

// student is one client of the HTTP API, with a connection of its own.
type student struct {
	Assignment
	url  string
	http http.Client
	// done is the number of points that it last heard were scored.
	done atomic.Int64
}

func newStudent(address string, a Assignment) *student {
	return &student{Assignment: a, url: "http://" + address + "/api/jobs", http: http.Client{Transport: &http.Transport{}}}
}

// work submits the points, waits for the scores and compares them with the command's.
func (s *student) work(ctx context.Context) error {
	defer s.http.CloseIdleConnections()
	var job struct {
		ID, State string
		Done      int64
	}
	answer, err := s.ask(ctx, http.MethodPost, "", s.points)
	for {
		if err != nil {
			return err
		}
		if err := json.Unmarshal(answer, &job); err != nil {
			return err
		}
		s.done.Store(job.Done)
		if job.State != "running" {
			break
		}
		time.Sleep(pause)
		answer, err = s.ask(ctx, http.MethodGet, "/"+job.ID, nil)
	}
	if job.State != "done" {
		return fmt.Errorf("a job ended as %s", answer)
	}
	scores, err := s.ask(ctx, http.MethodGet, "/"+job.ID+"/scores.csv", nil)
	if err == nil && !bytes.Equal(scores, s.scores) {
		return fmt.Errorf("job %s differs from the command:\n%s", job.ID, firstDifference(scores, s.scores))
	}
	return err
}

// ask tries again while the service is away. Any other refusal, such as of a forgotten job, is final.
func (s *student) ask(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	for {
		answer, err := s.askOnce(ctx, method, path, body)
		if !errors.Is(err, errAway) || ctx.Err() != nil {
			return answer, err
		}
		time.Sleep(pause)
	}
}

func (s *student) askOnce(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := s.http.Do(request)
	if err != nil {
		return nil, errors.Join(errAway, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil || response.StatusCode == http.StatusServiceUnavailable:
		return nil, errors.Join(errAway, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, fmt.Errorf("%s %s: %s: %s", method, request.URL, response.Status, answer)
	}
	return answer, nil
}

func firstDifference(got, want []byte) string {
	for {
		gotLine, gotRest, gotMore := bytes.Cut(got, []byte("\n"))
		wantLine, wantRest, wantMore := bytes.Cut(want, []byte("\n"))
		if !bytes.Equal(gotLine, wantLine) || !gotMore || !wantMore {
			return fmt.Sprintf("got  %q\nwant %q", gotLine, wantLine)
		}
		got, want = gotRest, wantRest
	}
}
