package estarfm

import "math/bits"

// kernel holds the loops over a window. Every kernel adds in the same order, and so gives the same bits.
// Loads bound them, so AVX-512 is no faster than AVX2.
type kernel struct {
	// find sets a bit of hits for each cell of each group whose keys are all in their spans.
	find func(window []group, keys []uint16, planeSize int, spans []span, hits []uint64)
	// pack lists the chunks that hold similar pixels, and counts those pixels.
	pack func(window []group, hits []uint64, distanceStride int, cells, marks []int32) (chunks, pixels int)
	// weigh gives each lane of the chunks its weight, which is 0 if it is not similar, and sums them.
	weigh func(cells, marks []int32, discord, distances, weights []float32) (total float32)
	// blend gives the weighted sums of a and of b, and the plain sum of a - b, over the similar pixels.
	blend func(cells []int32, weights, a, b []float32) (sumA, sumB, spread float32)
	// list gives the cell of each similar pixel.
	list func(cells, marks, pixels []int32)
	sum  func(pixels []int32, records []record) moments
}

var portable = kernel{find, pack, weigh, blend, list, sum}

// leastDivisor keeps a weight finite.
const leastDivisor = 1e-7

func find(window []group, keys []uint16, planeSize int, spans []span, hits []uint64) {
	for i, g := range window {
		mask := g.inside
		for plane, s := range spans {
			run := (*[groupRows * stripWidth]uint16)(keys[plane*planeSize+int(g.cell):])
			for left := mask; left != 0; left &= left - 1 {
				lane := bits.TrailingZeros64(left) & 63
				miss := (uint64(uint16(s.width)) - uint64(run[lane]+uint16(s.shift))) >> 63
				mask &^= miss << lane
			}
		}
		hits[i] = mask
	}
}

func pack(window []group, hits []uint64, distanceStride int, cells, marks []int32) (chunks, pixels int) {
	for i, g := range window {
		mask := hits[i] & g.inside
		pixels += bits.OnesCount64(mask)
		for chunk := int32(0); mask != 0; chunk, mask = chunk+1, mask>>chunkWidth {
			if lanes := int32(uint8(mask)); lanes != 0 {
				cells[chunks] = g.cell + chunk*chunkWidth
				marks[chunks] = (g.distance+chunk/2*int32(distanceStride)+chunk%2*chunkWidth)<<8 | lanes
				chunks++
			}
		}
	}
	return chunks, pixels
}

type vector [chunkWidth]float32

func (v *vector) total() float32 {
	return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
}

// The conversions to float32 below keep a compiler from fusing a product with a sum.

func weigh(cells, marks []int32, discord, distances, weights []float32) float32 {
	var sums vector
	clear(weights[:len(cells)*chunkWidth])
	for i, cell := range cells {
		for lanes := uint8(marks[i]); lanes != 0; lanes &= lanes - 1 {
			lane := bits.TrailingZeros8(lanes)
			weight := 1 / (float32(discord[int(cell)+lane]*distances[int(marks[i]>>8)+lane]) + leastDivisor)
			weights[i*chunkWidth+lane] = weight
			sums[lane] += weight
		}
	}
	return sums.total()
}

func blend(cells []int32, weights, a, b []float32) (sumA, sumB, spread float32) {
	var ofA, ofB, ofBoth vector
	for i, cell := range cells {
		a, b := (*vector)(a[cell:]), (*vector)(b[cell:])
		for lane, weight := range (*vector)(weights[i*chunkWidth:]) {
			if weight != 0 {
				ofA[lane] += float32(weight * a[lane])
				ofB[lane] += float32(weight * b[lane])
				ofBoth[lane] += a[lane] - b[lane]
			}
		}
	}
	return ofA.total(), ofB.total(), ofBoth.total()
}

func list(cells, marks, pixels []int32) {
	pixels = pixels[:0]
	for i, cell := range cells {
		for lanes := uint8(marks[i]); lanes != 0; lanes &= lanes - 1 {
			pixels = append(pixels, cell+int32(bits.TrailingZeros8(lanes)))
		}
	}
}

// sum keeps four sets of sums in turn, as a vector kernel must to hide its latency. A product of two float32
// values is exact in float64, so fusing changes nothing here.
func sum(pixels []int32, records []record) (total moments) {
	var sets [4]moments
	for i, cell := range pixels {
		set, r := &sets[i%4], &records[cell]
		for j, value := range r {
			set.values[j] += float64(value)
			set.squares[j] += float64(value) * float64(value)
			set.products[j] += float64(value) * float64(r[j^2])
		}
	}
	for _, set := range sets {
		for j := range set.values {
			total.values[j] += set.values[j]
			total.squares[j] += set.squares[j]
			total.products[j] += set.products[j]
		}
	}
	return total
}
