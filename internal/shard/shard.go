// Package shard splits a list of work between the machines of a cluster.
package shard

import (
	"errors"
	"fmt"
)

// Shard is the Index-th of Count shares, counted from 1. Its zero value is the whole. It is a flag value.
type Shard struct{ Index, Count int }

// Whole is true if no shard was asked for.
func (s Shard) Whole() bool { return s.Count == 0 }

// Of returns the shard's share of the items. Shares are runs of neighbours, and differ in length by one at most.
func Of[T any](s Shard, items []T) []T {
	if s.Whole() {
		return items
	}
	return items[(s.Index-1)*len(items)/s.Count : s.Index*len(items)/s.Count]
}

// Set reads "i/n".
func (s *Shard) Set(text string) error {
	const mostShards = 1_000_000
	if _, err := fmt.Sscanf(text+"\n", "%d/%d\n", &s.Index, &s.Count); err != nil || s.Index < 1 || s.Index > s.Count || s.Count > mostShards {
		return errors.New("want i/n with i from 1 to n, such as 2/8")
	}
	return nil
}

func (s Shard) String() string {
	if s.Whole() {
		return ""
	}
	return fmt.Sprintf("%d/%d", s.Index, s.Count)
}

// Type names the value in a command's help.
func (Shard) Type() string { return "i/n" }
