package gis

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/airbusgeo/godal"
	"github.com/paulmach/orb"
)

// layer is a file's features, in its own coordinates until it is placed.
type layer struct {
	name string
	// crs is WKT, or empty if the file does not say.
	crs    string
	shapes []orb.Geometry
	fields []string
	// values has a row for each shape, with an item for each of fields.
	values [][]string
	// swapped are the points that lie outside the frame, and would lie in it with x and y exchanged.
	swapped []int
}

// need says what is wanted of a file.
type need struct {
	// what names the kind of shape, and dimensions are those that it may have.
	what       string
	dimensions []int
	// field is the only one wanted, unless all are.
	field     string
	allFields bool
}

var (
	needLines  = need{what: "lines", dimensions: []int{1}}
	needPlaces = need{what: "points", dimensions: []int{0, 2}, allFields: true}
)

func needPolygons(field string) need {
	return need{what: "polygons", dimensions: []int{2}, field: field}
}

// blank is true of the ways in which programs write that there is no number.
func blank(text string) bool {
	return slices.Contains([]string{"", "na", "n/a", "nan", "null"}, strings.ToLower(text))
}

func (n need) metBy(shape orb.Geometry) bool {
	return slices.ContainsFunc(partsOf(shape), func(part orb.Geometry) bool { return slices.Contains(n.dimensions, part.Dimensions()) })
}

// Path is the file of a source, which is FILE or FILE:LAYER.
func Path(source string) string {
	at := strings.LastIndex(source, ":")
	if _, err := os.Stat(source); err != nil && at > 0 {
		return source[:at]
	}
	return source
}

// readLayer opens only files, never addresses. Name is what errors call it.
func readLayer(source, name string, wanted need, drivers ...string) (*layer, error) {
	start()
	path := Path(source)
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("%s: there is no such file", name)
	}
	layerName := strings.TrimPrefix(source[len(path):], ":")
	if strings.HasSuffix(strings.ToLower(path), ".zip") {
		path = "/vsizip/" + path
	}
	config := []string{"CPL_TMPDIR=" + os.TempDir(), "OGR_GEOJSON_DATE_AS_STRING=YES", "OGR_GEOJSON_ARRAY_AS_STRING=YES"}
	if wanted.field == "" && !wanted.allFields {
		// GDAL parses all GeoJSON once more just to learn its fields.
		config = append(config, "OGR_GEOJSON_MAX_FEATURES_FIRST_PASS=1")
	}
	dataset, err := godal.Open(path, godal.VectorOnly(), godal.SiblingFiles(), godal.Drivers(drivers...), godal.SkipWarnings,
		godal.ConfigOption(config...))
	if err != nil {
		return nil, fmt.Errorf("%s is not a whole GeoJSON, GeoPackage, Shapefile or other layer that GDAL reads: %s", name, strings.ReplaceAll(err.Error(), path, name))
	}
	defer dataset.Close()
	l := &layer{name: name}
	if dataset.Driver().ShortName() == "OSM" && wanted.what == needLines.what {
		err = l.readWalkableWays(dataset)
	} else {
		err = l.readFrom(dataset, layerName, wanted)
	}
	if err == nil && !slices.ContainsFunc(l.shapes, wanted.metBy) {
		err = fmt.Errorf("it has no %s", wanted.what)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return l, nil
}

func (l *layer) readFrom(dataset *godal.Dataset, layerName string, wanted need) error {
	chosen, err := chooseLayer(dataset.Layers(), layerName, wanted)
	if err != nil {
		return err
	}
	if !wanted.allFields {
		return l.readFeatures(chosen, wanted)
	}
	// A GeoPackage's key and a GeoJSON feature's numeric id are not among the fields.
	numbered, err := dataset.ExecuteSQL(fmt.Sprintf(`SELECT CAST(FID AS bigint) AS %s, * FROM "%s"`, featureID, strings.ReplaceAll(chosen.Name(), `"`, `\"`)),
		godal.OGRSQLDialect(), godal.SkipWarnings)
	if err != nil {
		return err
	}
	defer numbered.Close()
	return l.readFeatures(numbered.Layer, wanted)
}

// featureID is a field of our own, with a name that no user's has.
const featureID = "walkability_feature_number"

// chooseLayer takes the only one that holds the right kind of shape, unless one is named.
func chooseLayer(layers []godal.Layer, name string, wanted need) (godal.Layer, error) {
	var names []string
	var fitting []godal.Layer
	for _, candidate := range layers {
		names = append(names, candidate.Name())
		// Types count point, line, polygon, and the same again for multiples. Heights add 1000 or the top bit.
		kind := int(candidate.Type()&0xffff) % 1000
		if strings.EqualFold(candidate.Name(), name) || name == "" && (len(layers) == 1 || kind >= 1 && kind <= 6 && (kind-1)%3 == wanted.dimensions[0]) {
			fitting = append(fitting, candidate)
		}
	}
	if len(fitting) != 1 {
		return godal.Layer{}, fmt.Errorf("name the layer with the %s as FILE:LAYER; it has %s", wanted.what, listed(names))
	}
	return fitting[0], nil
}

func (l *layer) readFeatures(from godal.Layer, wanted need) error {
	if system := from.SpatialRef(); system.Geographic() || system.Projected() {
		l.crs, _ = system.WKT(godal.SkipWarnings)
	}
	for {
		feature, err := nextFeature(from)
		if err != nil {
			return fmt.Errorf("it is damaged after %d features: %w", len(l.shapes), err)
		}
		if feature == nil {
			return nil
		}
		err = l.add(feature, wanted)
		if feature.Close(); err != nil {
			return err
		}
	}
}

func (l *layer) add(feature *godal.Feature, wanted need) error {
	shape, err := decode(feature.Geometry())
	if err != nil {
		return fmt.Errorf("feature %d: %w", len(l.shapes)+1, err)
	}
	if l.shapes = append(l.shapes, shape); wanted.field == "" && !wanted.allFields {
		return nil
	}
	fields := textsOf(feature)
	if l.fields == nil {
		if l.fields = slices.Sorted(maps.Keys(fields)); !wanted.allFields {
			at, err := l.column(wanted.field)
			if err != nil {
				return err
			}
			l.fields = l.fields[at : at+1]
		}
	}
	row := make([]string, len(l.fields))
	for i, name := range l.fields {
		if row[i] = fields[name]; !utf8.ValidString(name) || !utf8.ValidString(row[i]) {
			return fmt.Errorf("feature %d: %q is %.40q, which is not UTF-8; convert the file, or name a Shapefile's encoding, such as 1252, in its .cpg file", len(l.shapes), name, row[i])
		}
	}
	l.values = append(l.values, row)
	return nil
}

// column finds a field, in any letter case.
func (l *layer) column(field string) (int, error) {
	at := slices.Index(l.fields, field)
	if at < 0 {
		at = slices.IndexFunc(l.fields, func(name string) bool { return strings.EqualFold(name, field) })
	}
	if at < 0 {
		return at, fmt.Errorf("there is no field %q; it has %s", field, listed(slices.DeleteFunc(slices.Clone(l.fields), func(name string) bool { return name == featureID })))
	}
	return at, nil
}

// warnOfShapeless tells of features that count for nothing. GDAL gives no shape, and no error, for some malformed ones.
func (l *layer) warnOfShapeless(wanted need, warn func(string)) {
	var lacking []int
	for i, shape := range l.shapes {
		if !wanted.metBy(shape) {
			lacking = append(lacking, i+1)
		}
	}
	if len(lacking) > 0 {
		warn(fmt.Sprintf("%s: left out %d of %d features for having no %s; the first is feature %d", l.name, len(lacking), len(l.shapes), wanted.what, lacking[0]))
	}
}

// listed quotes the first few names.
func listed(names []string) string {
	const most = 40
	text := strings.Trim(fmt.Sprintf("%.60q", names[:min(len(names), most)]), "[]")
	if len(names) > most {
		text += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return cmp.Or(text, "none")
}
