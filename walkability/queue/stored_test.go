package queue

import (
	"os"
	"reflect"
	"testing"

	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability"
)

// The files in testdata are what a broker may hold. They are never rewritten: a later release must still read them.
func TestStoredStateStillOpens(t *testing.T) {
	area := []orb.MultiPolygon{{{{{0, 0}, {1, 0}, {1, 1}, {0, 0}}}}}
	for name, want := range map[string]any{
		"v1-city": &walkability.City{
			Method: walkability.Method{Distance: 800, Buffer: 50, EndsOnly: true, Categories: []string{"A", "B"}}, CRS: "EPSG:32755",
			Roads: []orb.LineString{{{0, 0}, {9, 9}}}, Zones: area, Counts: []float64{2.5}, Plots: area, Uses: []int{1}, Parcels: area, Addresses: []orb.Point{{3, 4}},
		},
		"v1-job":  &job{City: "city", ChunkSize: 32, Origins: walkability.Origins{Fields: []string{"f"}, List: []walkability.Origin{{ID: "a", At: orb.Point{1, 2}, Attributes: []string{"v"}}}}},
		"v1-task": &task{Job: "job", City: "city", Chunk: 3, Places: []orb.Point{{1, 2}}},
		"v1-results": &[]walkability.Result{{
			Status: walkability.OK, Stranded: true, CutShort: true, SnapDistance: 1, ReachedLength: 2, Area: 3, Connections: 4, DensityZones: 5,
			AverageDensity: 6, ApportionedDensity: 7, LandUse: []float64{8, 9}, ResidentialArea: 10, Addresses: 11, Outline: []byte{2, 20, 40},
		}},
	} {
		data, err := os.ReadFile("testdata/" + name + ".gob")
		got := reflect.New(reflect.TypeOf(want).Elem()).Interface()
		if err != nil || decode(data, got) != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}
