// Package sample makes a synthetic town to try the index on: a mixed centre on a tight grid, suburbs of dead ends,
// and a river with few bridges.
package sample

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"

	"elasticd.io/elasticd/internal/atomicfile"
	"elasticd.io/elasticd/walkability/gis"
)

const (
	// The town has this many blocks on each side of its middle, and the river takes up one column of them.
	blocks, riverColumn = 28, 7
	crs                 = "EPSG:32755"
	mostPoints          = 1_000_000
)

// Write puts roads.geojson, population.geojson, landuse.geojson and points.csv in a folder.
func Write(ctx context.Context, folder string, points int) error {
	if points < 1 || points > mostPoints {
		return fmt.Errorf("a sample has 1 to %d points", mostPoints)
	}
	paths := []string{"roads.geojson", "population.geojson", "landuse.geojson", "points.csv"}
	for i, name := range paths {
		paths[i] = filepath.Join(folder, name)
		if _, err := os.Stat(paths[i]); err == nil {
			return fmt.Errorf("%s exists, and may be real data: give a new folder", paths[i])
		}
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	return cmp.Or(
		gis.WriteLayer(ctx, paths[0], crs, godal.GTLineString, nil, roads),
		gis.WriteLayer(ctx, paths[1], crs, godal.GTMultiPolygon, []gis.Field{{Name: "population", Like: 0}}, eachBlock(population)),
		gis.WriteLayer(ctx, paths[2], crs, godal.GTMultiPolygon, []gis.Field{{Name: "category", Like: ""}}, eachBlock(landUse)),
		atomicfile.Stream(paths[3], func(w io.Writer) error { return writePoints(w, points) }),
	)
}

// corner is a place on the grid, which widens and bends away from the middle.
func corner(column, row float64) orb.Point {
	out := remoteness(column, row)
	spacing := 80 + 40*out
	return orb.Point{500_000 + spacing*column + 130*out*math.Sin(row/4), 6_500_000 + spacing*row + 130*out*math.Sin(column/5)}
}

// remoteness is 0 in the middle, and 1 at the town's edge.
func remoteness(column, row float64) float64 { return math.Hypot(column, row) / blocks }

// eachSquare gives every square of the grid the same chances, whichever layer is being made.
func eachSquare(yield func(column, row float64, chance *rand.Rand) bool) {
	const side = 2*blocks + 1
	for i := range side * side {
		column, row := float64(i%side-blocks), float64(i/side-blocks)
		if remoteness(column, row) < 1 && !yield(column, row, rand.New(rand.NewPCG(uint64(i), 1))) {
			return
		}
	}
}

func roads(yield func(orb.Geometry, []any) bool) {
	eachSquare(func(column, row float64, chance *rand.Rand) bool {
		for _, step := range [][2]float64{{1, 0}, {0, 1}} {
			main := int(step[0]*row+step[1]*column)%4 == 0
			road := orb.LineString{corner(column, row), corner(column+step[0]/2, row+step[1]/2), corner(column+step[0], row+step[1])}
			if step[0] == 1 && column == riverColumn && int(row)%12 != 0 {
				continue
			}
			if !main && chance.Float64() < 0.7*(remoteness(column, row)-0.3) {
				road = road[:2]
			}
			if !yield(road, nil) {
				return false
			}
		}
		return true
	})
}

func eachBlock(value func(out float64, use string) any) gis.Features {
	return func(yield func(orb.Geometry, []any) bool) {
		eachSquare(func(column, row float64, chance *rand.Rand) bool {
			ring := orb.Ring{corner(column, row), corner(column+1, row), corner(column+1, row+1), corner(column, row+1), corner(column, row)}
			out := remoteness(column, row)
			return column == riverColumn || yield(orb.Polygon{ring}, []any{value(out, useOf(column, row, chance))})
		})
	}
}

func useOf(column, row float64, chance *rand.Rand) string {
	switch luck := chance.Float64(); {
	case math.Hypot(column-13, row+14) < 6:
		return "Industrial"
	case luck < 0.55-1.1*remoteness(column, row) || math.Hypot(column+15, row-10) < 2:
		return "Commercial"
	case luck > 0.93 || math.Abs(column-riverColumn) == 1:
		return "Parkland"
	case luck > 0.9:
		return "Education"
	}
	return "Residential"
}

func landUse(_ float64, use string) any { return use }

func population(out float64, use string) any {
	return int(map[string]float64{"Residential": 1, "Commercial": 0.4}[use] * (25 + 110*math.Exp(-3*out)))
}

func writePoints(w io.Writer, count int) error {
	chance := rand.New(rand.NewPCG(2, 2))
	places := make(orb.MultiPoint, count)
	for i := range places {
		sin, cos := math.Sincos(2 * math.Pi * chance.Float64())
		out := 0.8 * blocks * math.Sqrt(chance.Float64())
		places[i] = corner(out*cos, out*sin)
	}
	if err := gis.Project(crs, gis.LonLat, []orb.Geometry{places}); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, "id,lon,lat")
	for i, p := range places {
		_, err = fmt.Fprintf(w, "home-%d,%.7f,%.7f\n", i+1, p[0], p[1])
	}
	return err
}
