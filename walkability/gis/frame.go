package gis

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"
	"github.com/paulmach/orb/project"

	"elasticd.io/elasticd/walkability/geo"
)

// Frame is the metric CRS that a city is worked in, and the place of its first layer in that.
type Frame struct {
	// CRS is WKT, and Name is for people.
	CRS, Name string

	// assumed is the CRS of layers that name none and are not in degrees, or is empty.
	assumed string
	first   string
	bound   orb.Bound
}

// frameOf keeps the given CRS, or else the layer's own, if that is true to the metre there. Otherwise it takes the
// UTM zone. It moves the layer into the frame. Others must come within the margin of it.
func frameOf(l *layer, given string, margin float64) (*Frame, error) {
	own := cmp.Or(l.declaredCRS(), given)
	// No city is two metres across, so those are degrees whatever CRS is given.
	if b := l.bound(); l.declaredCRS() == "" && l.inDegrees() && (given == "" || !inDegrees(given) && planar.Distance(b.Min, b.Max) < 2) {
		own = LonLat
	}
	if own == "" {
		return nil, fmt.Errorf("%s does not say what its coordinates are: give its CRS with --crs, such as EPSG:28355", l.name)
	}
	middle, err := l.middle(own)
	if err != nil {
		return nil, err
	}
	f, working := &Frame{first: l.name}, cmp.Or(given, own)
	if _, _, degrees, err := describe(working); err != nil {
		return nil, err
	} else if !degrees {
		f.assumed = working
	}
	if !inMetres(working, middle) {
		working = utmZone(middle)
	}
	if f.CRS, f.Name, _, err = describe(working); err != nil {
		return nil, err
	}
	if err := Project(own, f.CRS, l.shapes); err != nil {
		return nil, err
	}
	if f.bound = l.bound().Pad(margin); !geo.Somewhere(f.bound.Min) || !geo.Somewhere(f.bound.Max) {
		return nil, fmt.Errorf("%s has points that do not fit %s: check for swapped latitude and longitude, and cut it to one region", l.name, f.Name)
	}
	return f, nil
}

func (l *layer) bound() orb.Bound {
	bound := orb.Bound{Min: orb.Point{math.Inf(1), math.Inf(1)}, Max: orb.Point{math.Inf(-1), math.Inf(-1)}}
	for _, shape := range l.shapes {
		if shape != nil && !shape.Bound().IsEmpty() {
			b := shape.Bound()
			bound.Min, bound.Max = orb.Point{min(bound.Min[0], b.Min[0]), min(bound.Min[1], b.Min[1])}, orb.Point{max(bound.Max[0], b.Max[0]), max(bound.Max[1], b.Max[1])}
		}
	}
	return bound
}

// inDegrees goes by most of the features, so that one slip of the keyboard does not decide.
func (l *layer) inDegrees() bool {
	balance := 0
	for _, shape := range l.shapes {
		if shape == nil {
			continue
		}
		if b := shape.Bound(); max(-b.Min[0], -b.Min[1], b.Max[0], b.Max[1]) > 360 {
			balance--
		} else {
			balance++
		}
	}
	return balance > 0
}

// declaredCRS is empty for metres in a GeoJSON file with no crs member, which GDAL takes for degrees.
func (l *layer) declaredCRS() string {
	if _, _, degrees, err := describe(l.crs); err != nil || degrees && !l.inDegrees() {
		return ""
	}
	return l.crs
}

// middle is the longitude and latitude of a feature that is halfway across.
func (l *layer) middle(crs string) (orb.Point, error) {
	var corners []orb.Point
	for i := 0; i < len(l.shapes); i += 1 + len(l.shapes)/1000 {
		if l.shapes[i] != nil {
			// The centre of one that crosses the date line would be on the far side of the Earth.
			corners = append(corners, l.shapes[i].Bound().Min)
		}
	}
	slices.SortFunc(corners, func(a, b orb.Point) int { return cmp.Compare(a[0], b[0]) })
	middle := orb.MultiPoint{l.bound().Center()}
	if len(corners) > 0 {
		middle[0] = corners[len(corners)/2]
	}
	if err := Project(crs, LonLat, []orb.Geometry{middle}); err != nil {
		return middle[0], fmt.Errorf("%s: %w", l.name, err)
	}
	if !(math.Abs(middle[0][1]) <= 90) {
		return middle[0], fmt.Errorf("%s lies at latitude %.4g, so its latitude and longitude are swapped or its CRS is wrong: x must be the longitude", l.name, middle[0][1])
	}
	return middle[0], nil
}

// place moves a layer into the frame, and says why if they have no ground in common.
func (f *Frame) place(l *layer) error {
	candidates := []string{l.declaredCRS()}
	if candidates[0] == "" {
		if candidates[0] = f.assumed; l.inDegrees() {
			candidates = append(candidates, LonLat)
		}
	}
	if candidates = slices.DeleteFunc(candidates, func(crs string) bool { return crs == "" }); len(candidates) == 0 {
		return fmt.Errorf("%s does not say what its coordinates are, and they are not degrees: give their CRS with --crs", l.name)
	}
	for _, swapped := range []bool{false, true} {
		for _, crs := range candidates {
			switch met, err := f.meets(l, crs, swapped); {
			case err != nil:
				return fmt.Errorf("%s: %w", l.name, err)
			case met && swapped:
				return fmt.Errorf("latitude and longitude are swapped in %s, or else in %s: x must be the longitude or easting", l.name, f.first)
			case met:
				return f.move(l, crs)
			}
		}
	}
	return fmt.Errorf("%s does not overlap %s: check that they are of the same place, and that each has the right CRS", l.name, f.first)
}

func (f *Frame) move(l *layer, crs string) error {
	p, err := newProjection(crs, f.CRS)
	defer p.close()
	for i, shape := range l.shapes {
		l.shapes[i] = p.apply(shape)
		if point, ok := shape.(orb.Point); ok && !f.holds(l.shapes[i]) && f.holds(p.apply(orb.Point{point[1], point[0]})) {
			l.swapped = append(l.swapped, i)
		}
	}
	return err
}

func (f *Frame) meets(l *layer, crs string, swapped bool) (bool, error) {
	p, err := newProjection(crs, f.CRS)
	defer p.close()
	return err == nil && slices.ContainsFunc(l.shapes, func(shape orb.Geometry) bool {
		if shape == nil {
			return false
		}
		corners := shape.Bound().ToRing()
		if swapped {
			project.Ring(corners, func(p orb.Point) orb.Point { return orb.Point{p[1], p[0]} })
		}
		return f.holds(p.apply(corners))
	}), err
}

// holds is true of a shape in the frame that may matter.
func (f *Frame) holds(shape orb.Geometry) bool {
	if shape == nil {
		return false
	}
	bound := shape.Bound()
	return geo.Somewhere(bound.Min) && geo.Somewhere(bound.Max) && bound.Intersects(f.bound)
}
