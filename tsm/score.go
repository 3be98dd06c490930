// Package tsm ranks hosts for tasks, and shares equal tasks between unequal hosts.
//
// The score is our reconstruction of the task scheduling mechanism of Huang et al. (Sensors 21, 2971, 2021).
package tsm

import (
	"cmp"
	"math"
	"time"
)

const (
	// Period is how far ahead throughput looks, and how long a placement counts as recent.
	Period = 10 * time.Second
	// newnessHalfLife is the age at which a host is half as new.
	newnessHalfLife = 24 * time.Hour
)

// Weights are those of a host's three terms.
type Weights struct{ Newness, Ease, Throughput float64 }

// UsualWeights are the paper's best.
var UsualWeights = Weights{0.4, 0.4, 0.2}

// Locale is where a host is. Either part may be unknown.
type Locale struct{ Region, Zone string }

// distance is 0 within a zone, 1 within a region, and 2 beyond. Everything is near to nowhere in particular.
func (l Locale) distance(from Locale) int {
	switch {
	case from.Region != "" && l.Region != from.Region:
		return 2
	case from.Zone != "" && l.Zone != from.Zone:
		return 1
	}
	return 0
}

// Host is a candidate for a task.
type Host struct {
	Name string
	Locale
	Age time.Duration
	// Load is the share of its CPU that is in use.
	Load float64
	Record
	// Recent counts the pods that were placed on it within the Period, the last of all at LastUsed.
	Recent   int
	LastUsed time.Time
}

// Score is from 0 to the sum of the weights.
func (h Host) Score(w Weights) float64 {
	newness := math.Exp2(-max(h.Age, 0).Hours() / newnessHalfLife.Hours())
	ease := (1 - min(max(h.Load, 0), 1)) * h.Reliability()
	// Completions fade, so their sum is a rate over the memory, or over the host's life if that is shorter.
	rate := h.Completed / min(max(h.Age, Period), memory).Seconds()
	return w.Newness*newness + w.Ease*ease + w.Throughput*(1-math.Exp(-rate*Period.Seconds()))
}

// Pick gives the place of the best host that has room, or -1, and counts the placement against that host. The
// nearest to the driver come first. Among them a score is shared with the host's recent pods, since their load has
// not been measured yet: a burst thus spreads in proportion to the scores.
func Pick(hosts []Host, w Weights, driver Locale, now time.Time, hasRoom func(host int) bool) int {
	best, bestShare := -1, 0.0
	for i := range hosts {
		h := &hosts[i]
		// Hosts that differ only by the noise of measuring are tied.
		share := math.Round(100*h.Score(w)) / float64(1+h.Recent)
		if best >= 0 && cmp.Or(h.distance(driver)-hosts[best].distance(driver), cmp.Compare(bestShare, share), h.LastUsed.Compare(hosts[best].LastUsed)) >= 0 {
			continue
		}
		if hasRoom(i) {
			best, bestShare = i, share
		}
	}
	if best >= 0 {
		hosts[best].Recent, hosts[best].LastUsed = hosts[best].Recent+1, now
	}
	return best
}
