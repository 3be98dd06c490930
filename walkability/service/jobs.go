package service

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/queue"
	"elasticd.io/elasticd/walkability/report"
)

var reports = []string{"scores.csv", "scores.geojson", "scores.gpkg", "map.html"}

// largeJob is how many points make a report take seconds.
const largeJob = 2000

func (s *Service) submit(w http.ResponseWriter, r *http.Request) error {
	city := s.city.Load()
	chunks, err := s.queue.Backlog(r.Context())
	switch {
	case err != nil || city == nil:
		return cmp.Or(err, errors.New("the city is not in the broker yet"))
	case chunks >= s.limits.Chunks || !s.uploads.Allow():
		return refusal{http.StatusTooManyRequests, errors.New("too much has been sent just now; try again in a moment")}
	}
	origins, err := s.readUpload(w, r)
	if err != nil {
		return err
	}
	status, err := s.queue.Submit(r.Context(), *city, origins)
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/api/jobs/"+status.ID)
	reply(w, http.StatusAccepted, status)
	return nil
}

// readUpload takes the body, or the first file of a form. It goes to disk first, so a slow client holds no memory.
func (s *Service) readUpload(w http.ResponseWriter, r *http.Request) (origins walkability.Origins, err error) {
	tooLarge := refusal{http.StatusRequestEntityTooLarge, fmt.Errorf("the upload is over %d MiB; split it", s.limits.UploadBytes>>20)}
	if r.ContentLength > int64(s.limits.UploadBytes) {
		return origins, tooLarge
	}
	r.Body = http.MaxBytesReader(w, r.Body, int64(s.limits.UploadBytes))
	var body io.Reader = r.Body
	if form, err := r.MultipartReader(); err == nil {
		for name := ""; name == ""; {
			part, err := form.NextPart()
			if err != nil {
				return origins, refusal{http.StatusBadRequest, errors.New("the form has no file")}
			}
			body, name = part, part.FileName()
		}
	}
	file, err := os.CreateTemp("", "walkability-upload-")
	if err != nil {
		return origins, err
	}
	defer os.Remove(file.Name())
	_, err = io.Copy(file, body)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		err = tooLarge
	}
	if err := cmp.Or(err, file.Close()); err != nil {
		return origins, err
	}
	if err := s.busy.Acquire(r.Context(), 1); err != nil {
		return origins, err
	}
	defer s.busy.Release(1)
	if origins, err = s.frame.ReadUpload(file.Name(), s.limits.Points, s.limits.UploadBytes); err != nil {
		return origins, refusal{http.StatusBadRequest, err}
	}
	return origins, nil
}

func (s *Service) status(w http.ResponseWriter, r *http.Request) error {
	status, err := s.queue.Status(r.Context(), r.PathValue("id"))
	if err == nil {
		reply(w, http.StatusOK, status)
	}
	return err
}

func (s *Service) download(w http.ResponseWriter, r *http.Request) error {
	name := r.PathValue("file")
	if !slices.Contains(reports, name) {
		return refusal{http.StatusNotFound, fmt.Errorf("a job's files are %q", reports)}
	}
	status, err := s.queue.Status(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if status.State != queue.Done {
		return refusal{http.StatusConflict, errors.New(cmp.Or(status.Error, "the job is not done yet"))}
	}
	folder, err := os.MkdirTemp("", "walkability-report-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	if err := s.writeReport(r, status, filepath.Join(folder, name)); err != nil {
		return err
	}
	if filepath.Ext(name) == ".html" {
		// The map needs nothing of this site, so it gets no share in its cookie.
		w.Header().Set("Content-Security-Policy", "sandbox allow-scripts")
	} else {
		w.Header().Set("Content-Disposition", "attachment; filename="+name)
	}
	w.Header().Set("Cache-Control", "private")
	http.ServeFile(w, r, filepath.Join(folder, name))
	return nil
}

func (s *Service) writeReport(r *http.Request, job queue.Status, path string) error {
	turns := s.busy
	if job.Points > largeJob {
		turns = s.large
	}
	if err := turns.Acquire(r.Context(), 1); err != nil {
		return err
	}
	defer turns.Release(1)
	city, origins, results, err := s.queue.Collect(r.Context(), job.ID)
	if err != nil {
		return err
	}
	run := report.NewRun(city, origins, results)
	if _, streets, _ := report.Needs(path); streets {
		run.Streets = report.StreetsNear(city, origins.List)
	}
	return run.Write(r.Context(), path, walkability.NormsOf(city.Method, results))
}
