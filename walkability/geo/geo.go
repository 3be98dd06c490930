// Package geo has the plane geometry that package orb lacks. Units are metres.
package geo

import (
	"cmp"
	"math"
	"slices"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
)

// Along is the point at a share of the way from a to b.
func Along(a, b orb.Point, share float64) orb.Point {
	return orb.Point{a[0] + share*(b[0]-a[0]), a[1] + share*(b[1]-a[1])}
}

// Nearest gives the share of the way from a to b that is nearest to p, and the square of the distance to there.
func Nearest(a, b, p orb.Point) (share, squared float64) {
	dx, dy := b[0]-a[0], b[1]-a[1]
	switch ahead, length := (p[0]-a[0])*dx+(p[1]-a[1])*dy, dx*dx+dy*dy; {
	case ahead <= 0:
		return 0, planar.DistanceSquared(a, p)
	case ahead >= length:
		return 1, planar.DistanceSquared(b, p)
	default:
		aside := turn(a, b, p)
		return ahead / length, aside * aside / length
	}
}

// turn is positive if p is to the left of the way from a to b.
func turn(a, b, p orb.Point) float64 { return (b[0]-a[0])*(p[1]-a[1]) - (b[1]-a[1])*(p[0]-a[0]) }

// Stretch appends the part of a line between two distances along it.
func Stretch(into, line orb.LineString, from, to float64) orb.LineString {
	walked, started := 0.0, false
	for i, b := range line[1:] {
		a, length, last := line[i], planar.Distance(line[i], b), i == len(line)-2
		if !started && (from < walked+length || last) {
			into, started = append(into, Along(a, b, min((from-walked)/length, 1))), true
		}
		if to < walked+length {
			return append(into, Along(a, b, (to-walked)/length))
		}
		if walked += length; started {
			into = append(into, b)
		}
	}
	return into
}

// PointNear is true if p is within reach of the line.
func PointNear(line orb.LineString, p orb.Point, reach float64) bool {
	for i, b := range line[1:] {
		if _, squared := Nearest(line[i], b, p); squared <= reach*reach {
			return true
		}
	}
	return false
}

// Around is the bound of a line and all within reach. It is several times as quick as orb's.
func Around(line orb.LineString, reach float64) orb.Bound {
	b := orb.Bound{Min: line[0], Max: line[0]}
	for _, p := range line[1:] {
		b = orb.Bound{Min: orb.Point{min(b.Min[0], p[0]), min(b.Min[1], p[1])}, Max: orb.Point{max(b.Max[0], p[0]), max(b.Max[1], p[1])}}
	}
	return b.Pad(reach)
}

// AreaNear is true if any of a valid area is within reach of the line.
func AreaNear(line orb.LineString, area orb.MultiPolygon, reach float64) bool {
	around, start, inside := Around(line, reach), line[0], false
	for _, polygon := range area {
		for _, ring := range polygon {
			for i, b := range ring[1:] {
				a := ring[i]
				if bothBeyond(a[1], b[1], around.Min[1], around.Max[1]) {
					continue
				}
				if !bothBeyond(a[0], b[0], around.Min[0], around.Max[0]) && segmentNear(line, a, b, reach) {
					return true
				}
				// A ray from inside crosses the rings an odd number of times.
				if a[1] > start[1] != (b[1] > start[1]) && turn(a, b, start) > 0 == (b[1] > a[1]) {
					inside = !inside
				}
			}
		}
	}
	return inside
}

func bothBeyond(a, b, low, high float64) bool { return a < low && b < low || a > high && b > high }

// segmentNear leaves out the distance from b, where the ring's next segment starts.
func segmentNear(line orb.LineString, a, b orb.Point, reach float64) bool {
	for i, p := range line {
		if _, squared := Nearest(a, b, p); squared <= reach*reach {
			return true
		}
		if i > 0 && turn(a, b, p)*turn(a, b, line[i-1]) < 0 && turn(line[i-1], p, a)*turn(line[i-1], p, b) < 0 {
			return true
		}
	}
	return PointNear(line, a, reach)
}

// Hull is the closed ring around the points that bends one way only. It sorts them.
func Hull(points []orb.Point) orb.Ring {
	slices.SortFunc(points, func(a, b orb.Point) int { return cmp.Or(cmp.Compare(a[0], b[0]), cmp.Compare(a[1], b[1])) })
	var hull orb.Ring
	for range 2 {
		first := len(hull)
		for _, p := range points {
			for len(hull) >= first+2 && turn(hull[len(hull)-2], hull[len(hull)-1], p) <= 0 {
				hull = hull[:len(hull)-1]
			}
			hull = append(hull, p)
		}
		slices.Reverse(points)
	}
	return hull
}

// Nowhere is the place of an origin that has none.
var Nowhere = orb.Point{math.NaN(), math.NaN()}

// Somewhere is false for Nowhere, and for what a failed projection leaves.
func Somewhere(p orb.Point) bool { return math.Abs(p[0])+math.Abs(p[1]) < 1e9 }
