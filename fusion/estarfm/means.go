package estarfm

import "math"

// windowMeans slides a window down a block, for the mean coarse changes over all valid pixels. Sums are in fixed
// point, which is exact, and so the same wherever the sliding starts.
type windowMeans struct {
	// unit is the fixed-point value of 1.
	unit float64
	// columns has each column's sum over the window's rows, and sums has each window's along the present row.
	// Their first item counts valid pixels, and the others follow the block's changes.
	columns, sums [][]int64
}

func (m *windowMeans) start(b *block) {
	_, exponent := math.Frexp(max(math.Abs(b.Low), math.Abs(b.High)))
	m.unit = math.Ldexp(1, 36-exponent)
	m.columns, m.sums = resized(m.columns, 1+2*len(b.changes)), resized(m.sums, 1+2*len(b.changes))
	for i := range m.columns {
		m.columns[i], m.sums[i] = resized(m.columns[i], b.strips*stripWidth), resized(m.sums[i], b.area.Dx())
		clear(m.columns[i])
	}
	for y := b.area.Min.Y - b.Reach; y < b.area.Min.Y+b.Reach; y++ {
		m.addRow(b, y, 1)
	}
}

// slideTo must be called for each row in turn.
func (m *windowMeans) slideTo(b *block, y int) {
	m.addRow(b, y+b.Reach, 1)
	for i, sums := range m.sums {
		columns := m.columns[i][b.area.Min.X-b.Reach-b.origin.X:]
		var sum int64
		for _, column := range columns[:2*b.Reach] {
			sum += column
		}
		for x, entering := range columns[2*b.Reach:][:len(sums)] {
			sums[x] = sum + entering
			sum = sums[x] - columns[x]
		}
	}
	m.addRow(b, y-b.Reach, -1)
}

func (m *windowMeans) addRow(b *block, y int, sign int64) {
	unit := float64(sign) * m.unit
	for strip := range b.strips {
		left := strip * stripWidth
		cell := b.cell(b.origin.X+left, y)
		counts := (*[stripWidth]int64)(m.columns[0][left:])
		for lane, valid := range (*[stripWidth]uint8)(b.valid[cell:]) {
			counts[lane] += sign * int64(valid)
		}
		for i, columns := range m.columns[1:] {
			sums := (*[stripWidth]int64)(columns[left:])
			for lane, change := range (*[stripWidth]float32)(b.changes[i/2][i%2][cell:]) {
				sums[lane] += int64(float64(change) * unit)
			}
		}
	}
}

// at is the mean of each of a pair of changes, for the target in this column of the area.
func (m *windowMeans) at(change, column int) (first, second float64) {
	share := 1 / (m.unit * float64(m.sums[0][column]))
	return float64(m.sums[1+2*change][column]) * share, float64(m.sums[2+2*change][column]) * share
}
