package gis

import (
	"fmt"
	"math"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
	"github.com/paulmach/orb/project"
)

// LonLat is the CRS of plain longitude and latitude.
const LonLat = "EPSG:4326"

// projection moves shapes between two CRSs, given as WKT or as codes. It serves one goroutine.
type projection struct {
	// transform is nil if they are the same.
	transform *godal.Transform
}

func withSystem(crs string, use func(*godal.SpatialRef) error) error {
	start()
	system, err := godal.NewSpatialRef(crs, godal.SkipWarnings)
	if err != nil {
		return fmt.Errorf("%.40q is not a CRS, such as EPSG:28355: %w", crs, err)
	}
	defer system.Close()
	return use(system)
}

func newProjection(from, to string) (p projection, err error) {
	if from == to {
		return p, nil
	}
	return p, withSystem(from, func(source *godal.SpatialRef) error {
		return withSystem(to, func(target *godal.SpatialRef) (err error) {
			if !source.IsSame(target) {
				p.transform, err = godal.NewTransform(source, target, godal.SkipWarnings)
			}
			return err
		})
	})
}

func (p projection) close() {
	if p.transform != nil {
		p.transform.Close()
	}
}

// apply changes the shape's own points, and gives it back. A point that has no place there becomes infinite.
func (p projection) apply(shape orb.Geometry) orb.Geometry {
	if p.transform == nil || shape == nil {
		return shape
	}
	var xs, ys []float64
	project.Geometry(shape, func(point orb.Point) orb.Point {
		xs, ys = append(xs, point[0]), append(ys, point[1])
		return point
	})
	if len(xs) > 0 {
		_ = p.transform.TransformEx(xs, ys, nil, nil) // It leaves failures infinite.
	}
	next := -1
	return project.Geometry(shape, func(orb.Point) orb.Point {
		next++
		return orb.Point{xs[next], ys[next]}
	})
}

// Project moves shapes in place from one CRS to another.
func Project(from, to string, shapes []orb.Geometry) error {
	p, err := newProjection(from, to)
	defer p.close()
	for i := range shapes {
		shapes[i] = p.apply(shapes[i])
	}
	return err
}

// inMetres is true if the CRS gives distances near a longitude and latitude in metres, to within half a percent.
func inMetres(crs string, at orb.Point) bool {
	const radius, eccentricitySquared, step, radians = 6378137, 0.00669438, 0.001, math.Pi / 180
	sin, cos := math.Sincos(at[1] * radians)
	curve := 1 - eccentricitySquared*sin*sin
	east, north := step*radians*radius/math.Sqrt(curve)*cos, step*radians*radius*(1-eccentricitySquared)/math.Pow(curve, 1.5)
	points := orb.MultiPoint{at, {at[0] + step, at[1]}, {at[0], at[1] + step}, {at[0] + step, at[1] + step}}
	if Project(LonLat, crs, []orb.Geometry{points}) != nil {
		return false
	}
	for i, want := range []float64{east, north, math.Hypot(east, north)} {
		if !(math.Abs(planar.Distance(points[0], points[i+1])/want-1) <= 0.005) {
			return false
		}
	}
	return true
}

func utmZone(at orb.Point) string {
	first := 32601
	if at[1] < 0 {
		first = 32701
	}
	return fmt.Sprint("EPSG:", first+int(math.Floor(at[0]/6)+90)%60)
}

func inDegrees(crs string) bool {
	_, _, degrees, _ := describe(crs)
	return degrees
}

// describe gives a CRS's WKT and its name, and says whether it is in degrees.
func describe(crs string) (wkt, name string, degrees bool, err error) {
	err = withSystem(crs, func(system *godal.SpatialRef) (err error) {
		name, _ = system.AttrValue("PROJCS", 0)
		if code := system.AuthorityCode(""); code != "" {
			name = fmt.Sprintf("%s:%s, %s", system.AuthorityName(""), code, name)
		}
		degrees = system.Geographic()
		wkt, err = system.WKT(godal.SkipWarnings)
		return err
	})
	return wkt, name, degrees, err
}
