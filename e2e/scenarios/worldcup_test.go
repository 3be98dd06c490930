package scenarios

import (
	"compress/gzip"
	"encoding/csv"
	"errors"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"elasticd.io/elasticd/e2e/rig"
	"elasticd.io/elasticd/internal/reference"
)

// matchDay is the six hours around the trace's highest peak, scaled to what the lab can serve.
func matchDay(s *scene) rig.Curve {
	const minutesEachSide, peakPerSecond = 180, 70
	file, err := os.Open(reference.Path(s.T, "traces/requests-worldcup98.csv.gz"))
	s.must(err)
	defer file.Close()
	text, err := gzip.NewReader(file)
	s.must(err)
	rows, err := csv.NewReader(text).ReadAll()
	s.must(err)

	var perMinute []float64
	for _, row := range rows[1:] {
		requests, err := strconv.ParseFloat(row[1], 64)
		s.must(err)
		perMinute = append(perMinute, requests)
	}
	peak := slices.Index(perMinute, slices.Max(perMinute))
	curve := rig.Curve{Lasts: 2 * time.Minute}
	for _, requests := range perMinute[peak-minutesEachSide : peak+minutesEachSide] {
		curve.Rates = append(curve.Rates, requests/perMinute[peak]*peakPerSecond)
	}
	return curve
}

func TestWorldCupMatchDay(t *testing.T) {
	s := newScene(t, "worldcup").withFaults()
	curve := matchDay(s)
	s.must(r.SetBootDelay(3 * time.Second))
	defer s.retire(s.name)
	outcome, err := r.Replay(s.ctx, s.name, s.name, curve, t.Output())
	s.must(err)
	t.Logf("%d requests; at the peak %d replicas on %d VMs", outcome.Requests, outcome.PeakReplicas, outcome.PeakVMs)
	s.must(errors.Join(outcome.Failures...))
	if outcome.PeakReplicas < 8 || outcome.PeakVMs < 3 {
		t.Error("the peak needs at least 8 replicas on 3 VMs")
	}
	s.awaitSettled(1)
}
