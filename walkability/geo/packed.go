package geo

import (
	"encoding/binary"
	"math"

	"github.com/paulmach/orb"
)

// Packed holds lines or rings in about three bytes a point. Each is a count and then steps east and north in
// decimetres, all as zigzag varints. The map's script reads it too.
type Packed []byte

const stepsPerMetre = 10

// Pack rounds the paths to the decimetre.
func Pack[Path ~[]orb.Point](paths []Path) (packed Packed) {
	var last [2]int64
	for _, path := range paths {
		packed = binary.AppendVarint(packed, int64(len(path)))
		for _, p := range path {
			for axis := range last {
				next := int64(math.Round(p[axis] * stepsPerMetre))
				packed, last[axis] = binary.AppendVarint(packed, next-last[axis]), next
			}
		}
	}
	return packed
}

// Rings unpacks a polygon.
func (p Packed) Rings() (rings orb.Polygon) {
	next := func() int64 {
		value, size := binary.Varint(p)
		p = p[max(size, 0):]
		return value
	}
	var x, y int64
	for count := next(); count > 0 && count <= int64(len(p)); count = next() {
		ring := make(orb.Ring, count)
		for i := range ring {
			x += next()
			y += next()
			ring[i] = orb.Point{float64(x) / stepsPerMetre, float64(y) / stepsPerMetre}
		}
		rings = append(rings, ring)
	}
	return rings
}
