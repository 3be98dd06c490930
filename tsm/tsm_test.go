package tsm_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"elasticd.io/elasticd/tsm"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func anywhere(int) bool { return true }

func TestScoreIsTheWeightedSum(t *testing.T) {
	host := tsm.Host{Age: 24 * time.Hour, Load: 0.25, Record: tsm.Record{Completed: 59, Failed: 20}}
	if got, want := host.Score(tsm.UsualWeights), 0.4*0.5+0.4*0.75*0.75+0.2*(1-math.Exp(-59.0/60)); math.Abs(got-want) > 1e-12 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestPickGoesByDistanceThenScoreThenLastUse(t *testing.T) {
	hosts := func() []tsm.Host {
		return []tsm.Host{
			{Locale: tsm.Locale{Region: "far", Zone: "a"}},
			{Locale: tsm.Locale{Region: "near", Zone: "b"}, Load: 0.5},
			{Locale: tsm.Locale{Region: "near", Zone: "a"}, Load: 0.9, LastUsed: now.Add(-time.Minute)},
			{Locale: tsm.Locale{Region: "near", Zone: "a"}, Load: 0.9, LastUsed: now.Add(-time.Hour)},
		}
	}
	for withRoom, want := range []int{-1, 0, 1, 2, 3} {
		if got := tsm.Pick(hosts(), tsm.UsualWeights, tsm.Locale{Region: "near", Zone: "a"}, now, func(host int) bool { return host < withRoom }); got != want {
			t.Errorf("with room on the first %d: got %d", withRoom, got)
		}
	}
	if got := tsm.Pick(hosts(), tsm.UsualWeights, tsm.Locale{}, now, anywhere); got != 0 {
		t.Errorf("with no driver: got %d", got)
	}
}

func TestABurstSpreadsInProportionToTheScores(t *testing.T) {
	hosts := []tsm.Host{{Load: 1}, {}}
	for range 30 {
		tsm.Pick(hosts, tsm.UsualWeights, tsm.Locale{}, now, anywhere)
	}
	if hosts[0].Recent != 10 || hosts[1].Recent != 20 {
		t.Errorf("scores of 0.4 and 0.8 got %d and %d", hosts[0].Recent, hosts[1].Recent)
	}
}

func TestOnlyAHostsOwnRecentFailuresCount(t *testing.T) {
	failed := func(host string) tsm.Outcome { return tsm.Outcome{Host: host, Failed: true, Ended: now} }
	done := func(host string) tsm.Outcome { return tsm.Outcome{Host: host, Ended: now} }
	for name, c := range map[string]struct {
		outcomes []tsm.Outcome
		want     float64
	}{
		"not yet tried elsewhere": {[]tsm.Outcome{failed("a")}, 1},
		"fine elsewhere":          {[]tsm.Outcome{failed("a"), failed("b"), done("c")}, 1},
		"the task's own bug":      {[]tsm.Outcome{failed("a"), failed("b")}, 0},
		"a flaky task":            {[]tsm.Outcome{failed("a"), done("a")}, 0},
		"ten minutes ago":         {[]tsm.Outcome{{Host: "a", Failed: true, Ended: now.Add(-10 * time.Minute)}}, 1 / math.E},
	} {
		if got := tsm.Records(c.outcomes, now)["a"].Failed; math.Abs(got-c.want) > 1e-12 {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAbilityIsSpeedBesideTasksOfTheSameSize(t *testing.T) {
	records := tsm.Records([]tsm.Outcome{
		{Host: "fast", Batch: "short", Seconds: 10, Ended: now}, {Host: "slow", Batch: "short", Seconds: 30, Ended: now},
		{Host: "fast", Batch: "long", Seconds: 100, Ended: now}, {Host: "slow", Batch: "long", Seconds: 300, Ended: now},
	}, now)
	if got := records["fast"].Ability() / records["slow"].Ability(); math.Abs(got-3) > 1e-9 || records["new"].Ability() != 1 {
		t.Errorf("got a ratio of %v", got)
	}
}

func TestNoOtherAllocationEndsSooner(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		slots, tasks, cost := make([]tsm.Slot, 3), 1+random.IntN(12), tsm.Cost{Work: 10, Startup: 2}
		for i := range slots {
			slots[i].Ability = 0.1 + random.Float64()
		}
		got := slices.Max(tsm.Allocate(slots, tasks, cost).Finishes)
		for a := range tasks + 1 {
			for b := range tasks - a + 1 {
				if other := max(float64(a)*cost.On(slots[0]), float64(b)*cost.On(slots[1]), float64(tasks-a-b)*cost.On(slots[2])); other < got-1e-9 {
					t.Fatalf("%d tasks on %v end at %v, and could at %v", tasks, slots, got, other)
				}
			}
		}
	}
	if got := (tsm.Allocation{Finishes: []float64{10, 20}}).Fitness(); got != 1.0/25 {
		t.Errorf("the fitness is %v", got)
	}
}

func TestPartitionsFillWholeRounds(t *testing.T) {
	equal := slices.Repeat([]tsm.Slot{{Ability: 1, Measured: true}}, 4)
	for name, c := range map[string]struct {
		slots []tsm.Slot
		work  float64
		want  int
	}{
		"equal hosts":   {equal, 240, 4},
		"unknown hosts": {slices.Repeat([]tsm.Slot{{Ability: 1}}, 4), 240, 12},
		"a slow host":   {append(equal[:2:2], tsm.Slot{Ability: 0.5, Measured: true}), 240, 5},
		"VMs too late":  {append(equal[:1:1], tsm.Slot{Ability: 1, Measured: true, FreeIn: 120}), 20, 1},
	} {
		if got := tsm.Partitions(c.slots, tsm.Cost{Work: c.work, Startup: 3}, 2000); got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
