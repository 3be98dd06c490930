package network

import (
	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability/geo"
)

// Reach is all the road within a walk. It is valid until the walker's next.
type Reach struct {
	// Whole are the edges that are reached from end to end, and Cut the reached stretches of others.
	Whole  []int32
	Cut    []Stretch
	Length float64
	// Stranded is true on a piece of network with less road than the walk would cover there and back.
	Stranded bool
	// CutShort is true if the walk meets a dead end from which it could have left the area that has roads.
	CutShort bool
}

// Stretch is a part of an edge.
type Stretch struct {
	Edge int32
	Line orb.LineString
}

// Walker is one goroutine's working memory.
type Walker struct {
	*Network
	// left is how much of the walk remains at each node that is seen.
	left          []float64
	seen, touched geo.Set
	queue         frontier
	reach         Reach
	points        orb.LineString
}

// Walker makes one.
func (n *Network) Walker() *Walker {
	return &Walker{Network: n, left: make([]float64, len(n.nodes)), seen: geo.NewSet(len(n.nodes)), touched: geo.NewSet(len(n.Edges))}
}

// Walk goes as far as it can in every direction.
func (w *Walker) Walk(start Start, distance float64) Reach {
	first := &w.Edges[start.edge]
	piece := w.pieces[w.nodes[first.ends[0]].piece]
	w.reach, w.points = Reach{Whole: w.reach.Whole[:0], Cut: w.reach.Cut[:0], Stranded: piece < 2*distance && piece < w.longest}, w.points[:0]
	w.seen.Clear()
	w.touched.Clear()
	w.touched.Add(start.edge)
	w.offer(first.ends[0], distance-start.along)
	w.offer(first.ends[1], distance-(first.Length-start.along))
	for len(w.queue) > 0 {
		if next := w.queue.pop(); next.left == w.left[next.node] {
			at := &w.nodes[next.node]
			w.reach.CutShort = w.reach.CutShort || next.left > at.toBorder
			for _, a := range at.arcs {
				w.touched.Add(a.edge)
				w.offer(a.to, next.left-a.length)
			}
		}
	}
	w.cover(start.edge, [2]float64{0, w.leftAt(first.ends[0])}, [2]float64{start.along - distance, start.along + distance},
		[2]float64{first.Length - w.leftAt(first.ends[1]), first.Length})
	for _, id := range w.touched.Members[1:] {
		edge := &w.Edges[id]
		if ahead, behind := w.leftAt(edge.ends[0]), w.leftAt(edge.ends[1]); ahead+behind >= edge.Length {
			w.reach.Whole, w.reach.Length = append(w.reach.Whole, id), w.reach.Length+edge.Length
		} else {
			w.cover(id, [2]float64{0, ahead}, [2]float64{edge.Length - behind, edge.Length})
		}
	}
	return w.reach
}

func (w *Walker) offer(node int32, left float64) {
	if left > 0 && (w.seen.Add(node) || left > w.left[node]) {
		w.left[node] = left
		w.queue.push(visit{left, node})
	}
}

func (w *Walker) leftAt(node int32) float64 {
	if w.seen.Has(node) {
		return w.left[node]
	}
	return 0
}

// cover joins stretches of an edge that meet. They come in order along it, and may overhang or be empty.
func (w *Walker) cover(id int32, stretches ...[2]float64) {
	edge := &w.Edges[id]
	for len(stretches) > 0 {
		from, to := stretches[0][0], stretches[0][1]
		for stretches = stretches[1:]; len(stretches) > 0 && stretches[0][0] <= to; stretches = stretches[1:] {
			from, to = min(from, stretches[0][0]), max(to, stretches[0][1])
		}
		from, to = max(from, 0), min(to, edge.Length)
		if w.reach.Length += to - from; to-from == edge.Length {
			w.reach.Whole = append(w.reach.Whole, id)
		} else if to > from {
			before := len(w.points)
			w.points = geo.Stretch(w.points, edge.Line, from, to)
			w.reach.Cut = append(w.reach.Cut, Stretch{id, w.points[before:]})
		}
	}
}

type visit struct {
	left float64
	node int32
}

// frontier is a heap with the most left on top. container/heap would allocate for every visit.
type frontier []visit

func (f *frontier) push(v visit) {
	heap := append(*f, v)
	at := len(heap) - 1
	for ; at > 0 && heap[(at-1)/2].left < v.left; at = (at - 1) / 2 {
		heap[at] = heap[(at-1)/2]
	}
	heap[at], *f = v, heap
}

func (f *frontier) pop() visit {
	heap := *f
	top, last, at := heap[0], heap[len(heap)-1], 0
	for child := 1; child < len(heap)-1; at, child = child, 2*child+1 {
		if heap[child+1].left > heap[child].left {
			child++
		}
		if heap[child].left <= last.left {
			break
		}
		heap[at] = heap[child]
	}
	heap[at], *f = last, heap[:len(heap)-1]
	return top
}
