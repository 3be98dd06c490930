package geo

import (
	"github.com/paulmach/orb"
	"github.com/tidwall/rtree"
)

// Index finds numbered things by their bounds. Once built, it may be searched from several goroutines.
type Index struct{ tree rtree.RTreeG[int32] }

// IndexOf numbers the shapes by their place.
func IndexOf[Shape interface{ Bound() orb.Bound }](shapes []Shape) *Index {
	index := &Index{}
	for i, shape := range shapes {
		index.Add(shape.Bound(), int32(i))
	}
	return index
}

// Add enters one more.
func (x *Index) Add(bound orb.Bound, id int32) { x.tree.Insert(bound.Min, bound.Max, id) }

// Search calls found for each whose bounds touch the area.
func (x *Index) Search(area orb.Bound, found func(id int32)) {
	x.tree.Search(area.Min, area.Max, func(_, _ [2]float64, id int32) bool {
		found(id)
		return true
	})
}

// Set holds numbers below a limit, and empties in no time.
type Set struct {
	// Members are in the order in which they came.
	Members []int32
	rounds  []uint32
	round   uint32
}

// NewSet makes an empty one.
func NewSet(limit int) Set { return Set{rounds: make([]uint32, limit), round: 1} }

// Has is true of a member.
func (s *Set) Has(id int32) bool { return s.rounds[id] == s.round }

// Add is true if the number is new.
func (s *Set) Add(id int32) bool {
	if s.Has(id) {
		return false
	}
	s.rounds[id], s.Members = s.round, append(s.Members, id)
	return true
}

// Clear empties the set.
func (s *Set) Clear() { s.Members, s.round = s.Members[:0], s.round+1 }
