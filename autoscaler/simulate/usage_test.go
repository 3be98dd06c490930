package simulate_test

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"elasticd.io/elasticd/autoscaler/simulate"
	"elasticd.io/elasticd/internal/reference"
	"elasticd.io/elasticd/vpa"
)

func flat(name string, samples int, step time.Duration) simulate.Series {
	series := simulate.Series{Name: name}
	for i := range samples {
		series.Points = append(series.Points, simulate.Point{At: time.Duration(i) * step, Use: vpa.Size{Cores: 0.5, Bytes: 1024 * mib}})
	}
	return series
}

func TestARequestKnowsNothingOfItsOwnSample(t *testing.T) {
	calm, surprising := flat("a", 100, 5*time.Minute), flat("a", 100, 5*time.Minute)
	surprising.Points[99].Use = vpa.Size{Cores: 9, Bytes: 9000 * mib}
	for _, rule := range simulate.Rules() {
		if !slices.Equal(calm.Replay(rule), surprising.Replay(rule)) {
			t.Errorf("%s saw the last sample coming", rule)
		}
	}
}

func TestScores(t *testing.T) {
	for _, step := range []time.Duration{10 * time.Second, 5 * time.Minute} {
		series := flat("a", int(time.Hour/step)+100, step)
		series.Points[len(series.Points)-1].Use.Cores = 5
		got := simulate.Evaluate([]simulate.Series{series}, simulate.VPA, time.Hour)
		// The VPA requests 587m throughout. The sample above that adds no slack, and takes none away.
		if got.Samples != 100 || math.Abs(got.CPU.Slack-0.99*0.087/0.587) > 1e-9 || got.CPU.Above != 0.01 || got.Memory.Above != 0 || got.ResizesPerDay != 0 {
			t.Errorf("with a step of %s: %+v", step, got)
		}
	}
}

func TestTheTimelineKeepsNamesAsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out.csv")
	if err := simulate.WriteTimeline(path, []simulate.Series{flat("a,b", 2, time.Minute), flat("=1+1", 1, 0)}, simulate.VPA); err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(path)
	if want := "series,t_seconds,cpu_request,memory_request\n\"a,b\",0,0,0\n\"a,b\",60,0.587,1181.278014\n'=1+1,0,0,0\n"; err != nil || string(got) != want {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestPeakHalvesTheSlackOfTheVPAOnTheGoogleTrace(t *testing.T) {
	trace, err := simulate.ReadUsage(reference.Path(t, "traces/usage-google2011.csv.gz"))
	if err != nil {
		t.Fatal(err)
	}
	var tuning, heldOut []simulate.Series
	for pair := range slices.Chunk(trace, 2) {
		tuning, heldOut = append(tuning, pair[0]), append(heldOut, pair[1:]...)
	}
	for name, series := range map[string][]simulate.Series{"tuning": tuning, "held out": heldOut} {
		ours, baseline := simulate.Evaluate(series, vpa.Peak, 48*time.Hour), simulate.Evaluate(series, simulate.VPA, 48*time.Hour)
		t.Logf("%s:\n%+v\n%+v", name, ours, baseline)
		if ours.CPU.Slack > baseline.CPU.Slack/2 || ours.Memory.Slack > baseline.Memory.Slack/2 ||
			ours.CPU.Above > 0.015 || ours.Memory.Above > 0.001 || ours.ResizesPerDay > 30 {
			t.Errorf("the %s series miss a target", name)
		}
	}
}
