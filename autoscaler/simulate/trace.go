// Package simulate replays recorded load through elasticd's rules, with no cluster.
package simulate

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"elasticd.io/elasticd/internal/table"
	"elasticd.io/elasticd/vpa"
)

// The limits on a trace. Its bytes are counted once it is unpacked.
const (
	MaxRows  = 5_000_000
	MaxBytes = 512 << 20
)

const (
	mib = 1 << 20
	// latestSecond leaves room for Unix times.
	latestSecond = 4e9
	mostCores    = 1e4
	mostMiB      = 5e7
)

// Series is the use of one container, in order of time.
type Series struct {
	Name   string
	Points []Point
}

// Point is a sample, and when it arrived.
type Point struct {
	At   time.Duration
	Use  vpa.Size
	line int
}

// ReadUsage reads the columns series, t_seconds, cpu (in cores) and memory (in MiB) of a CSV file,
// which may be gzipped. Series are in the order in which they first appear.
func ReadUsage(path string) ([]Series, error) {
	var trace []Series
	index := map[string]int{}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, errors.Unwrap(err))
	}
	defer file.Close()
	format := table.Format{Columns: []table.Column{{"series"}, {"t_seconds"}, {"cpu"}, {"memory"}}, MaxRows: MaxRows, MaxBytes: MaxBytes}
	err = format.Read(file, func(r *table.Row) error {
		name, errName := r.Text("series")
		seconds, errTime := r.Number("t_seconds", 0, latestSecond, "seconds")
		cores, errCPU := r.Number("cpu", 0, mostCores, "cores")
		memory, errMemory := r.Number("memory", 0, mostMiB, "MiB")
		if err := cmp.Or(errName, errTime, errCPU, errMemory); err != nil {
			return err
		}
		at, known := index[name]
		if !known {
			at, index[name] = len(trace), len(trace)
			trace = append(trace, Series{Name: name})
		}
		point := Point{time.Duration(seconds * float64(time.Second)).Round(time.Microsecond), vpa.Size{Cores: cores, Bytes: memory * mib}, r.Line}
		trace[at].Points = append(trace[at].Points, point)
		return nil
	})
	if err == nil && len(trace) == 0 {
		err = errors.New("there are no samples below the header")
	}
	for i := 0; i < len(trace) && err == nil; i++ {
		err = trace[i].sort()
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	return trace, nil
}

// sort also drops rows that repeat another.
func (s *Series) sort() error {
	slices.SortStableFunc(s.Points, func(a, b Point) int { return cmp.Compare(a.At, b.At) })
	s.Points = slices.CompactFunc(s.Points, func(a, b Point) bool { return a.At == b.At && a.Use == b.Use })
	for i, point := range s.Points[1:] {
		if before := s.Points[i]; before.At == point.At {
			return fmt.Errorf("lines %d and %d give series %.40q different use at the same time; keep one", before.line, point.line, s.Name)
		}
	}
	return nil
}
