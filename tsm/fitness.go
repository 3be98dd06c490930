package tsm

import (
	"math"
	"slices"
)

// Slot is room for one task at a time.
type Slot struct {
	Ability float64
	// Measured is false if the ability is a guess.
	Measured bool
	// FreeIn is the seconds until it can start another.
	FreeIn float64
}

// Cost is what one task takes, in seconds: Work at an ability of 1, and Startup anywhere.
type Cost struct{ Work, Startup float64 }

// On is the whole time on a slot.
func (c Cost) On(slot Slot) float64 { return c.Startup + c.Work/slot.Ability }

// Allocation has, for each slot, its number of tasks and the time at which it is done with them.
type Allocation struct {
	Tasks    []int
	Finishes []float64
}

// Allocate gives each of some equal tasks to the slot that would finish it first. That makes the last finish as early
// as it can be, and the finishes as even.
func Allocate(slots []Slot, tasks int, cost Cost) Allocation {
	a := Allocation{make([]int, len(slots)), make([]float64, len(slots))}
	next := make([]float64, len(slots))
	for i, slot := range slots {
		a.Finishes[i], next[i] = slot.FreeIn, slot.FreeIn+cost.On(slot)
	}
	for ; tasks > 0 && len(slots) > 0; tasks-- {
		i := slices.Index(next, slices.Min(next))
		a.Tasks[i], a.Finishes[i], next[i] = a.Tasks[i]+1, next[i], next[i]+cost.On(slots[i])
	}
	return a
}

// Fitness is the inverse of the variance of the finishes. Times are known to about a second, so it is at most 1.
func (a Allocation) Fitness() float64 {
	var sum, squares float64
	for _, finish := range a.Finishes {
		sum, squares = sum+finish, squares+finish*finish
	}
	n := float64(max(len(a.Finishes), 1))
	return 1 / max(squares/n-sum*sum/(n*n), 1)
}

// Partitions chooses how many equal tasks to cut the whole work into. More even out the finishes, and leave less
// to wait for if a host is slower than was thought, but each costs a start-up.
func Partitions(slots []Slot, whole Cost, most int) int {
	const mostRounds, knownSurprise, unknownSurprise = 8, 0.05, 0.5
	surprise := knownSurprise
	if len(slots) > 1 && slices.ContainsFunc(slots, func(s Slot) bool { return !s.Measured }) {
		surprise = unknownSurprise
	}
	best, soonest := 1, math.Inf(1)
	for count := 1; count <= min(most, mostRounds*len(slots)); count++ {
		// Among many, trying whole rounds and a sample of the rest is enough.
		if count%len(slots) != 0 && count%(1+count/64) != 0 {
			continue
		}
		cost := Cost{whole.Work / float64(count), whole.Startup}
		a, finish := Allocate(slots, count, cost), 0.0
		for i, tasks := range a.Tasks {
			if tasks > 0 {
				finish = max(finish, a.Finishes[i])
			}
		}
		if finish += surprise * cost.Work; finish < soonest {
			best, soonest = count, finish
		}
	}
	return best
}

// SlotsWorthAdding says how many slots to order, if they take boot seconds to come. Each must then have a task, and
// work for about as long as it took to come.
func SlotsWorthAdding(slots []Slot, tasks int, cost Cost, boot float64) int {
	each := cost.On(Slot{Ability: 1})
	perNewSlot := max(1, int(boot/each))
	horizon := boot + float64(perNewSlot)*each
	for _, slot := range slots {
		tasks -= int(max(horizon-slot.FreeIn, 0) / cost.On(slot))
	}
	return max(0, (tasks+perNewSlot-1)/perNewSlot)
}
