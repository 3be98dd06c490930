package report

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"elasticd.io/elasticd/walkability"
)

func unplaced(origins int) *Run {
	return &Run{CRS: "EPSG:32755", Origins: walkability.Origins{List: make([]walkability.Origin, origins)}, Results: make([]walkability.Result, origins)}
}

func TestAnInterruptedReportLeavesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for _, name := range []string{"a.csv", "a.geojson", "a.gpkg", "a.html"} {
		folder := t.TempDir()
		err := unplaced(3).Write(ctx, filepath.Join(folder, name), walkability.Norms{})
		if left, _ := os.ReadDir(folder); !errors.Is(err, context.Canceled) || len(left) > 0 {
			t.Errorf("%s: got %v, and it left %v", name, err, left)
		}
	}
}

type largestWrite int

func (w *largestWrite) Write(p []byte) (int, error) {
	*w = max(*w, largestWrite(len(p)))
	return len(p), nil
}

func TestTheMapIsNotHeldWhole(t *testing.T) {
	var largest largestWrite
	r := unplaced(2000)
	if err := r.writeMap(t.Context(), &largest, r.columns(walkability.Norms{})); err != nil || int(largest) > len(mapScript) {
		t.Errorf("got %v, and a write of %d bytes", err, largest)
	}
}
