package scan

import "math"

// Union merges spans. It is quickest when they come roughly in order along the lines. The zero value is empty.
type Union struct {
	// open has the latest merged span of each line from first on. Most new spans just lengthen it.
	open   []Span
	first  int32
	closed []Span
	// starts and sorted are working memory.
	starts []int32
	sorted []Span
}

// unused overlaps nothing.
var unused = Span{From: math.MaxInt32, To: math.MinInt32}

// Add takes in spans.
func (u *Union) Add(spans []Span) {
	for _, s := range spans {
		at := uint(s.Line - u.first)
		if at >= uint(len(u.open)) {
			at = u.widen(s.Line)
		}
		open := &u.open[at]
		if s.From <= open.To && s.To >= open.From {
			open.From, open.To = min(open.From, s.From), max(open.To, s.To)
			continue
		}
		if open.From != unused.From {
			u.closed = append(u.closed, *open)
		}
		*open = s
	}
}

// AddAll deals the pieces into slots along the lines, and so takes them in roughly in order.
func (u *Union) AddAll(pieces []Piece) {
	const slots = 64
	least, most := int64(math.MaxInt32), int64(math.MinInt32)
	for _, p := range pieces {
		least, most = min(least, int64(p.middle)), max(most, int64(p.middle))
	}
	// Each slot is a chain: its latest piece, counted from 1, and for each piece the one before.
	var latest [slots]int32
	u.starts = u.starts[:0]
	for i, p := range pieces {
		slot := (int64(p.middle) - least) * slots / (most - least + 1)
		u.starts, latest[slot] = append(u.starts, latest[slot]), int32(i+1)
	}
	for _, i := range latest {
		for ; i > 0; i = u.starts[i-1] {
			u.Add(pieces[i-1].Spans)
		}
	}
}

// widen makes room for a line, and as many again, and gives its place.
func (u *Union) widen(line int32) uint {
	if len(u.open) == 0 {
		u.first = line
	}
	had, before := len(u.open), 0
	if line < u.first {
		before = int(u.first-line) + had/2 + 16
	}
	for wanted := max(had+before, int(line-u.first)+had/2+16); len(u.open) < wanted; {
		u.open = append(u.open, unused)
	}
	copy(u.open[before:], u.open[:had])
	for i := range before {
		u.open[i] = unused
	}
	u.first -= int32(before)
	return uint(line - u.first)
}

// Take appends the union's spans in order, and empties it.
func (u *Union) Take(into []Span) []Span {
	for _, open := range u.open {
		if open.From != unused.From {
			u.closed = append(u.closed, open)
		}
	}
	u.sortClosed()
	before := len(into)
	for _, s := range u.sorted {
		if last := len(into) - 1; last >= before && into[last].Line == s.Line && s.From <= into[last].To {
			into[last].To = max(into[last].To, s.To)
		} else {
			into = append(into, s)
		}
	}
	u.open, u.closed = u.open[:0], u.closed[:0]
	return into
}

// sortClosed counts spans into their lines, and sorts each line's few by insertion.
func (u *Union) sortClosed() {
	u.starts = append(u.starts[:0], make([]int32, len(u.open)+1)...)
	for _, s := range u.closed {
		u.starts[s.Line-u.first+1]++
	}
	for i := range u.open {
		u.starts[i+1] += u.starts[i]
	}
	u.sorted = append(u.sorted[:0], u.closed...)
	for _, s := range u.closed {
		u.sorted[u.starts[s.Line-u.first]] = s
		u.starts[s.Line-u.first]++
	}
	for i, s := range u.sorted {
		for ; i > 0 && u.sorted[i-1].Line == s.Line && u.sorted[i-1].From > s.From; i-- {
			u.sorted[i], u.sorted[i-1] = u.sorted[i-1], s
		}
	}
}
