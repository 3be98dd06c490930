package estarfm

import "math"

// mostTargets is how many pixels can have their ranges of similar values told apart by 16-bit keys.
const mostTargets = 1 << 15

// keys stand in for fine values of any type, so that one exact 16-bit test finds similar pixels: a neighbour is
// similar if, in every plane, its key is within the target's span. No span holds 0, the key of an invalid cell.
type keys struct {
	// planes has the keys of one fine band after another.
	planes []uint16
	bands  []keyPlane
	// spans are those of one target.
	spans []span

	sorted, scratch []uint64
	ranks           []uint16
}

// span holds the keys for which key + shift <= width, in wrapping 16-bit arithmetic. Each field is given twice,
// since a 32-bit broadcast is a plain load.
type span struct{ shift, width uint32 }

func spanOf(least, most uint16) span {
	return span{uint32(-least) * 0x10001, uint32(most-least) * 0x10001}
}

func (k *keys) build(b *block, thresholds []float64) {
	count, cells := len(thresholds), b.cells()
	k.planes, k.bands, k.spans = resized(k.planes, count*cells), resized(k.bands, count), resized(k.spans, count)
	for i, threshold := range thresholds {
		p := &k.bands[i]
		*p = keyPlane{values: b.plane(Fine(b.basis[i/b.Bands]), i%b.Bands), valid: b.valid, target: b.target, keys: k.planes[i*cells:][:cells], ends: p.ends[:0]}
		if !b.whole || !p.byValue(threshold) {
			k.byRank(p, threshold)
		}
	}
}

// spansOf is valid until the next call.
func (k *keys) spansOf(cell int) []span {
	for i := range k.bands {
		if p := &k.bands[i]; len(p.ends) > 0 {
			k.spans[i] = spanOf(uint16(p.ends[cell][0]), uint16(p.ends[cell][1]))
		} else {
			key := int(p.keys[cell])
			k.spans[i] = spanOf(uint16(max(key-p.near, 1)), uint16(min(key+p.near, math.MaxUint16)))
		}
	}
	return k.spans
}

// keyPlane is one band and its keys.
type keyPlane struct {
	values        []float32
	valid, target []uint8
	keys          []uint16
	// ends has each target's least and greatest similar key. If it is empty, those are near on each side of its own.
	ends [][2]int32
	near int
}

// byValue counts whole numbers up from the least. It is false if they range too widely for that.
func (p *keyPlane) byValue(threshold float64) bool {
	var least, most float32
	for _, value := range p.values {
		if value < least {
			least = value
		} else if value > most {
			most = value
		}
	}
	if most-least >= math.MaxUint16 {
		return false
	}
	p.near = int(min(threshold-1, math.MaxUint16))
	keys, valid, first := p.keys[:len(p.values)], p.valid[:len(p.values)], int32(least)-1
	for cell, value := range p.values {
		keys[cell] = uint16(int32(value)-first) * uint16(valid[cell])
	}
	return true
}

// byRank sorts the values, and starts a new key wherever some target's similar values start or end. If that makes
// 65,536 keys, the last wraps to 0, and rightly: it is in no span.
func (k *keys) byRank(p *keyPlane, threshold float64) {
	sorted := k.sort(p)
	k.ranks, p.ends = resized(k.ranks, len(sorted)+1), resized(p.ends, len(p.values))
	clear(k.ranks)
	first, end := 0, 0
	for _, item := range sorted {
		if p.target[uint32(item)] == 0 {
			continue
		}
		centre := valueOf(item)
		for centre-valueOf(sorted[first]) >= threshold {
			first++
		}
		for end < len(sorted) && valueOf(sorted[end])-centre < threshold {
			end++
		}
		k.ranks[first], k.ranks[end], p.ends[uint32(item)] = 1, 1, [2]int32{int32(first), int32(end - 1)}
	}
	for i := 1; i < len(sorted); i++ {
		k.ranks[i] += k.ranks[i-1]
	}
	clear(p.keys)
	for i, item := range sorted {
		cell := int(uint32(item))
		if p.keys[cell] = k.ranks[i]; p.target[cell] != 0 {
			ends := &p.ends[cell]
			ends[0], ends[1] = int32(k.ranks[ends[0]]), int32(k.ranks[ends[1]])
		}
	}
}

// sortable has a value's bits, flipped so that they sort as the value does, above its cell.
func sortable(value float32, cell int) uint64 {
	bits := math.Float32bits(value)
	return uint64(bits^(uint32(int32(bits)>>31)|1<<31))<<32 | uint64(cell)
}

func valueOf(item uint64) float64 {
	bits := uint32(item >> 32)
	return float64(math.Float32frombits(bits ^ (uint32(int32(^bits)>>31) | 1<<31)))
}

// sort is a radix sort of the valid cells. With slices.Sort, keys would cost as much as all the rest.
func (k *keys) sort(p *keyPlane) []uint64 {
	const digitBits, digits = 11, 1 << 11
	var counts [3][digits]int32
	k.sorted = k.sorted[:0]
	for cell, value := range p.values {
		if p.valid[cell] != 0 {
			item := sortable(value, cell)
			k.sorted = append(k.sorted, item)
			counts[0][item>>32%digits]++
			counts[1][item>>(32+digitBits)%digits]++
			counts[2][item>>(32+2*digitBits)]++
		}
	}
	k.scratch = resized(k.scratch, len(k.sorted))
	for pass := range counts {
		next, total := &counts[pass], int32(0)
		for digit, count := range next {
			next[digit], total = total, total+count
		}
		for _, item := range k.sorted {
			digit := item >> (32 + pass*digitBits) % digits
			k.scratch[next[digit]] = item
			next[digit]++
		}
		k.sorted, k.scratch = k.scratch, k.sorted
	}
	return k.sorted
}
