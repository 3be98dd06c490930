// Package network turns roads into a graph, and finds the stretches within a walk of a point.
package network

import (
	"math"
	"slices"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"

	"elasticd.io/elasticd/walkability/geo"
)

// Edge is a road between two nodes. It may be walked both ways.
type Edge struct {
	Line   orb.LineString
	Length float64
	ends   [2]int32
}

// arc leaves a node.
type arc struct {
	to, edge int32
	length   float64
}

type node struct {
	at   orb.Point
	arcs []arc
	// toBorder is, for a dead end, the distance to the hull of all roads. It is infinite for others.
	toBorder float64
	// piece numbers the connected piece of network.
	piece int32
}

// Network is safe to share once made.
type Network struct {
	Edges []Edge
	nodes []node
	index *geo.Index
	// pieces has the length of road in each, and longest is the most of those.
	pieces  []float64
	longest float64
}

// New joins roads where their vertices are exactly equal: any vertices, or with endsOnly just their ends.
// Roads that merely cross stay apart, as at a bridge.
func New(roads []orb.LineString, endsOnly bool) *Network {
	type vertex struct{ uses, node int32 }
	var lines []orb.LineString
	var ids [][]int32
	var vertices []vertex
	byPlace := make(map[orb.Point]int32, 2*len(roads))
	for _, road := range roads {
		if road = slices.Compact(slices.Clone(road)); len(road) < 2 {
			continue
		}
		path := make([]int32, len(road))
		for i, p := range road {
			id, known := byPlace[p]
			if !known {
				id, vertices = int32(len(vertices)), append(vertices, vertex{node: -1})
				byPlace[p] = id
			}
			path[i] = id
			vertices[id].uses++
		}
		lines, ids = append(lines, road), append(ids, path)
	}
	n := &Network{Edges: make([]Edge, 0, len(lines)), nodes: make([]node, 0, len(lines)), index: &geo.Index{}}
	nodeAt := func(road, i int) int32 {
		v := &vertices[ids[road][i]]
		if v.node < 0 {
			v.node, n.nodes = int32(len(n.nodes)), append(n.nodes, node{at: lines[road][i], piece: -1})
		}
		return v.node
	}
	for road, line := range lines {
		for first, i := 0, 1; i < len(line); i++ {
			if i == len(line)-1 || !endsOnly && vertices[ids[road][i]].uses > 1 {
				n.addEdge(line[first:i+1], nodeAt(road, first), nodeAt(road, i))
				first = i
			}
		}
	}
	n.linkNodes()
	n.findPieces()
	n.findBorder()
	return n
}

func (n *Network) addEdge(line orb.LineString, from, to int32) {
	id, length := int32(len(n.Edges)), 0.0
	for i, p := range line[1:] {
		length += planar.Distance(line[i], p)
	}
	n.Edges = append(n.Edges, Edge{line, length, [2]int32{from, to}})
	n.index.Add(geo.Around(line, 0), id)
}

// linkNodes lays all arcs out in one run of memory.
func (n *Network) linkNodes() {
	degrees, arcs := make([]int, len(n.nodes)), make([]arc, 2*len(n.Edges))
	for _, edge := range n.Edges {
		degrees[edge.ends[0]]++
		degrees[edge.ends[1]]++
	}
	for i, degree := range degrees {
		n.nodes[i].arcs, arcs = arcs[:0:degree], arcs[degree:]
	}
	for id, edge := range n.Edges {
		for i, end := range edge.ends {
			n.nodes[end].arcs = append(n.nodes[end].arcs, arc{edge.ends[1-i], int32(id), edge.Length})
		}
	}
}

func (n *Network) findPieces() {
	for first := range n.nodes {
		if n.nodes[first].piece >= 0 {
			continue
		}
		piece, length := int32(len(n.pieces)), 0.0
		n.nodes[first].piece = piece
		for waiting := []int32{int32(first)}; len(waiting) > 0; waiting = waiting[1:] {
			for _, a := range n.nodes[waiting[0]].arcs {
				if length += a.length / 2; n.nodes[a.to].piece < 0 {
					n.nodes[a.to].piece, waiting = piece, append(waiting, a.to)
				}
			}
		}
		n.pieces, n.longest = append(n.pieces, length), max(n.longest, length)
	}
}

func (n *Network) findBorder() {
	var places []orb.Point
	for _, v := range n.nodes {
		places = append(places, v.at)
	}
	hull := geo.Hull(places)
	for i := range n.nodes {
		v := &n.nodes[i]
		if v.toBorder = math.Inf(1); len(v.arcs) == 1 {
			v.toBorder = planar.DistanceFrom(hull, v.at)
		}
	}
}

// Intersections are the nodes at which three or more edge ends meet.
func (n *Network) Intersections() (places []orb.Point) {
	for _, v := range n.nodes {
		if len(v.arcs) >= 3 {
			places = append(places, v.at)
		}
	}
	return places
}

// Start is a place on an edge, and Gap its distance from the origin.
type Start struct {
	edge       int32
	along, Gap float64
}

// Snap finds the nearest place on any edge, if one is within the limit. Of equally near edges, the first wins.
func (n *Network) Snap(origin orb.Point, limit float64) (best Start, found bool) {
	for radius := min(32, limit); ; radius = min(4*radius, limit) {
		nearest := radius * radius
		n.index.Search(origin.Bound().Pad(radius), func(id int32) {
			line, walked := n.Edges[id].Line, 0.0
			for i, b := range line[1:] {
				share, squared := geo.Nearest(line[i], b, origin)
				length := planar.Distance(line[i], b)
				if squared < nearest || squared == nearest && (!found || id < best.edge) {
					best, nearest, found = Start{id, walked + share*length, math.Sqrt(squared)}, squared, true
				}
				walked += length
			}
		})
		if found || radius == limit {
			return best, found
		}
	}
}
