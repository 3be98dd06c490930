package tsm

import (
	"math"
	"slices"
	"time"
)

const (
	// memory is the time in which a completion or a failure fades to 1/e, and speedMemory the same for a speed.
	memory, speedMemory = 10 * time.Minute, time.Hour
)

// Outcome is how one attempt at a task ended.
type Outcome struct {
	Host string
	// Batch is the same for tasks of equal size, and Task for the attempts at one of them.
	Batch, Task string
	Failed      bool
	Ended       time.Time
	// Seconds is how long it ran, or 0 if that says nothing of the host.
	Seconds float64
}

// Record is what a host's tasks tell of it. Old ones count for less.
type Record struct {
	Completed, Failed float64
	// speeds sums the logarithm of each task's speed beside its batch, and weight their number.
	speeds, weight float64
}

// Reliability is from 0 to 1. One success is assumed, so a new host starts at 1.
func (r Record) Reliability() float64 { return (r.Completed + 1) / (r.Completed + r.Failed + 1) }

// Faulty is true of a host that has lately failed more than one task, and more than it completed.
func (r Record) Faulty() bool { return r.Failed > max(1.2, r.Completed) }

// Measured is true if Ability is more than a guess.
func (r Record) Measured() bool { return r.weight > 0.2 }

// Ability is the host's speed, where that of a typical task's host is 1.
func (r Record) Ability() float64 {
	if !r.Measured() {
		return 1
	}
	return math.Exp(r.speeds / r.weight)
}

// Records gives each host's. A failure is not the host's if the task failed elsewhere too and has succeeded nowhere,
// or if it went on to succeed on that host.
func Records(outcomes []Outcome, now time.Time) map[string]Record {
	type task struct{ batch, name string }
	attempts, times := map[task][]Outcome{}, map[string][]float64{}
	for _, o := range outcomes {
		attempts[task{o.Batch, o.Task}] = append(attempts[task{o.Batch, o.Task}], o)
		if !o.Failed && o.Seconds > 0 {
			times[o.Batch] = append(times[o.Batch], o.Seconds)
		}
	}
	for _, seconds := range times {
		slices.Sort(seconds)
	}
	records := map[string]Record{}
	for _, o := range outcomes {
		r, age := records[o.Host], max(now.Sub(o.Ended), 0).Seconds()
		switch fade := math.Exp(-age / memory.Seconds()); {
		case !o.Failed:
			r.Completed += fade
		case hostsFault(o, attempts[task{o.Batch, o.Task}]):
			r.Failed += fade
		}
		if batch := times[o.Batch]; !o.Failed && o.Seconds > 0 && len(batch) > 1 {
			fade := math.Exp(-age / speedMemory.Seconds())
			r.speeds, r.weight = r.speeds+fade*math.Log(batch[(len(batch)-1)/2]/o.Seconds), r.weight+fade
		}
		records[o.Host] = r
	}
	return records
}

func hostsFault(failure Outcome, attempts []Outcome) bool {
	some := func(failed, here bool) bool {
		return slices.ContainsFunc(attempts, func(o Outcome) bool { return o.Failed == failed && (o.Host == failure.Host) == here })
	}
	return !some(false, true) && (some(false, false) || !some(true, false))
}
