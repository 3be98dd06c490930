package raster

import (
	"image"
	"math"
	"slices"
	"sync"

	"github.com/airbusgeo/godal"
)

// spot is a place in an image, in pixels from its corner. It is NaN if there is no such place.
type spot struct{ x, y float64 }

// locator finds where the pixels of a target grid lie in a source grid.
type locator struct {
	source, target Grid
	mu             sync.Mutex
	// projection is nil if the grids share a CRS.
	projection *godal.Transform
	// inDegrees is true of a source whose longitudes may run from 0 to 360.
	inDegrees bool
}

func newLocator(source, target Grid) (*locator, error) {
	l := &locator{source: source, target: target}
	if source.CRS == target.CRS || source.CRS == "" || target.CRS == "" {
		return l, nil
	}
	var systems []*godal.SpatialRef
	for _, text := range []string{target.CRS, source.CRS} {
		system, err := godal.NewSpatialRefFromWKT(text, godal.SkipWarnings)
		if err != nil {
			return nil, err
		}
		defer system.Close()
		systems = append(systems, system)
	}
	var err error
	if l.inDegrees = systems[1].Geographic(); !systems[0].IsSame(systems[1]) {
		l.projection, err = godal.NewTransform(systems[0], systems[1], godal.SkipWarnings)
	}
	return l, err
}

func (l *locator) close() {
	if l.projection != nil {
		l.projection.Close()
	}
}

// locate gives the exact spots of the pixels' centres.
func (l *locator) locate(pixels ...image.Point) []spot {
	xs, ys, found := make([]float64, len(pixels)), make([]float64, len(pixels)), make([]bool, len(pixels))
	for i, pixel := range pixels {
		xs[i], ys[i] = l.target.Centre(pixel)
		found[i] = true
	}
	if l.projection != nil {
		l.mu.Lock()
		_ = l.projection.TransformEx(xs, ys, nil, found) // It marks each failure in found.
		l.mu.Unlock()
	}
	spots, t := make([]spot, len(pixels)), l.source.Transform
	area := t[1]*t[5] - t[2]*t[4]
	// Snapping lets a grid that is only shifted keep its values exactly.
	snap := func(pixels float64) float64 { return math.Round(pixels*(1<<22)) / (1 << 22) }
	for i := range spots {
		east, north := xs[i]-t[0], ys[i]-t[3]
		if l.inDegrees && east < 0 && t[0]+t[1]*float64(l.source.Width) > 180 && xs[i] < 0 {
			east += 360
		}
		if spots[i] = (spot{snap((east*t[5] - north*t[2]) / area), snap((north*t[1] - east*t[4]) / area)}); !found[i] {
			spots[i] = spot{math.NaN(), math.NaN()}
		}
	}
	return spots
}

// apart is true if the whole target lies beyond one side of the source.
func (l *locator) apart() bool {
	const steps = 16
	var probes []image.Point
	for i := range (steps + 1) * (steps + 1) {
		probes = append(probes, image.Pt(i%(steps+1)*(l.target.Width-1)/steps, i/(steps+1)*(l.target.Height-1)/steps))
	}
	left, above, right, below := true, true, true, true
	for _, s := range l.locate(probes...) {
		left, right = left && s.x < 0, right && s.x >= float64(l.source.Width)
		above, below = above && s.y < 0, below && s.y >= float64(l.source.Height)
	}
	return left || above || right || below
}

// meshSide is the spacing of exact spots. The mesh is fixed to the image, so no spot depends on the tiling.
const meshSide = 16

// spots gives those of an area's pixels, row by row. They are interpolated wherever that is close enough.
func (l *locator) spots(area image.Rectangle, into []spot) []spot {
	const closeEnough = 0.01
	into = slices.Grow(into[:0], area.Dx()*area.Dy())[:area.Dx()*area.Dy()]
	meshes := Areas(image.Rectangle{area.Min.Div(meshSide).Mul(meshSide), area.Max}, image.Pt(meshSide, meshSide))
	var probes []image.Point
	for _, mesh := range meshes {
		for _, offset := range [...]image.Point{{0, 0}, {meshSide, 0}, {0, meshSide}, {meshSide, meshSide}, {meshSide / 2, meshSide / 2}} {
			probes = append(probes, mesh.Min.Add(offset))
		}
	}
	located := l.locate(probes...)
	for i, mesh := range meshes {
		corners, centre, part := located[5*i:], located[5*i+4], mesh.Intersect(area)
		guess := between(between(corners[0], corners[1], 0.5), between(corners[2], corners[3], 0.5), 0.5)
		smooth := math.Abs(guess.x-centre.x)+math.Abs(guess.y-centre.y) < closeEnough
		for y := part.Min.Y; y < part.Max.Y; y++ {
			row := into[(y-area.Min.Y)*area.Dx()+part.Min.X-area.Min.X:][:part.Dx()]
			down := float64(y-mesh.Min.Y) / meshSide
			left, right := between(corners[0], corners[2], down), between(corners[1], corners[3], down)
			for x := range row {
				if smooth {
					row[x] = between(left, right, float64(part.Min.X+x-mesh.Min.X)/meshSide)
				} else {
					row[x] = l.locate(image.Pt(part.Min.X+x, y))[0]
				}
			}
		}
	}
	return into
}

func between(a, b spot, share float64) spot {
	return spot{a.x + share*(b.x-a.x), a.y + share*(b.y-a.y)}
}
