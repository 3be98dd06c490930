package gis

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paulmach/orb"

	"elasticd.io/elasticd/walkability"
)

const mostCategories = 500

// Sources name a city's layers, each as FILE or FILE:LAYER.
type Sources struct {
	// Method's categories may pool labels as A+B. With none, each label is one.
	walkability.Method
	Roads                       string
	Population, PopulationField string
	LandUse, LandUseField       string
	Parcels, Addresses          string
	// CRS is that of layers which name none, and is worked in if it is true to the metre.
	CRS string
}

// Paths lists the files.
func (s Sources) Paths() []string {
	return []string{Path(s.Roads), Path(s.Population), Path(s.LandUse), Path(s.Parcels), Path(s.Addresses)}
}

// Load reads the city. Warn hears of what is allowed, but may be a slip.
func (s Sources) Load(warn func(string)) (*walkability.City, *Frame, error) {
	if err := s.Check(); err != nil {
		return nil, nil, err
	}
	if (s.Parcels == "") != (s.Addresses == "") {
		return nil, nil, errors.New("net density needs both --parcels and --addresses")
	}
	roads, err := readLayer(s.Roads, s.Roads, needLines)
	if err != nil {
		return nil, nil, err
	}
	frame, err := frameOf(roads, s.CRS, s.Distance+s.Buffer)
	if err != nil {
		return nil, nil, err
	}
	roads.warnOfShapeless(needLines, warn)
	city := &walkability.City{Method: s.Method, CRS: frame.CRS}
	for _, part := range partsOfAll(roads.shapes) {
		if line, ok := part.(orb.LineString); ok && len(line) > 1 {
			city.Roads = append(city.Roads, line)
		}
	}
	if err := s.loadPopulation(city, frame, warn); err != nil {
		return nil, nil, err
	}
	if err := s.loadLandUse(city, frame, warn); err != nil {
		return nil, nil, err
	}
	return city, frame, s.loadParcels(city, frame, warn)
}

func (f *Frame) readPolygons(source, field string, warn func(string)) (*layer, error) {
	l, err := readLayer(source, source, needPolygons(field))
	if err != nil {
		return nil, err
	}
	l.warnOfShapeless(needPolygons(field), warn)
	return l, f.place(l)
}

// areas calls take with each of the layer's areas that is wanted and near the roads, repaired.
func (f *Frame) areas(l *layer, wanted func(feature int) bool, take func(feature int, area orb.MultiPolygon)) error {
	for i, shape := range l.shapes {
		if !wanted(i) || !f.holds(shape) {
			continue
		}
		area, err := repaired(shape)
		if err != nil {
			return fmt.Errorf("%s, feature %d: %w", l.name, i+1, err)
		}
		if len(area) > 0 {
			take(i, area)
		}
	}
	return nil
}

func (s Sources) loadPopulation(city *walkability.City, frame *Frame, warn func(string)) error {
	l, err := frame.readPolygons(s.Population, s.PopulationField, warn)
	if err != nil {
		return err
	}
	counts := make([]float64, len(l.values))
	for i, row := range l.values {
		text := strings.TrimSpace(row[0])
		if blank(text) {
			continue
		}
		if counts[i], err = strconv.ParseFloat(text, 64); err != nil || !(counts[i] >= 0 && counts[i] < 1e10) {
			return fmt.Errorf("%s, feature %d: %s is %.40q; it must be a plain count of 0 or more, or empty", l.name, i+1, l.fields[0], text)
		}
	}
	err = frame.areas(l, func(i int) bool { return counts[i] > 0 }, func(i int, area orb.MultiPolygon) {
		city.Zones, city.Counts = append(city.Zones, area), append(city.Counts, counts[i])
	})
	if err == nil && len(city.Zones) == 0 {
		err = fmt.Errorf("%s: %s is 0 or empty everywhere near the roads; check that it is the right field", l.name, l.fields[0])
	}
	return err
}

func (s Sources) loadLandUse(city *walkability.City, frame *Frame, warn func(string)) error {
	l, err := frame.readPolygons(s.LandUse, s.LandUseField, warn)
	if err != nil {
		return err
	}
	labels := l.labels(0)
	if len(city.Categories) == 0 {
		city.Categories = labels
	}
	uses, err := usesOf(city.Categories, labels, func(text string) { warn(l.name + ": " + text) })
	if err != nil {
		return fmt.Errorf("%s, field %s: %w", l.name, l.fields[0], err)
	}
	return frame.areas(l, func(i int) bool { _, used := uses[l.values[i][0]]; return used }, func(i int, area orb.MultiPolygon) {
		city.Plots, city.Uses = append(city.Plots, area), append(city.Uses, uses[l.values[i][0]])
	})
}

// labels are a column's values, in order and once each. A blank is none.
func (l *layer) labels(column int) (labels []string) {
	for _, row := range l.values {
		if strings.TrimSpace(row[column]) != "" {
			labels = append(labels, row[column])
		}
	}
	slices.Sort(labels)
	return slices.Compact(labels)
}

// usesOf gives the category of each label that has one. It trims the categories, as of "A, B".
func usesOf(categories, labels []string, warn func(string)) (map[string]int, error) {
	if len(categories) > mostCategories {
		return nil, fmt.Errorf("there are %d categories, and the limit is %d: check the field, or list some with --categories", len(categories), mostCategories)
	}
	uses, absent := map[string]int{}, []string{}
	for use, category := range categories {
		pooled := []string{category}
		if !slices.Contains(labels, category) {
			categories[use] = strings.TrimSpace(category)
			if pooled[0] = categories[use]; !slices.Contains(labels, pooled[0]) {
				pooled = strings.Split(category, "+")
			}
		}
		for _, label := range pooled {
			if !slices.Contains(labels, label) {
				label = strings.TrimSpace(label)
			}
			like := slices.IndexFunc(labels, func(other string) bool { return strings.EqualFold(strings.TrimSpace(other), label) })
			cut := slices.IndexFunc(labels, func(other string) bool {
				return strings.HasPrefix(other, label+",") && strings.Contains(strings.Join(categories[use:], ","), other)
			})
			switch _, repeated := uses[label]; {
			case repeated || label == "":
				return nil, fmt.Errorf("the categories have an empty label, or %q twice", label)
			case slices.Contains(labels, label):
			case like >= 0:
				return nil, fmt.Errorf("there is no label %q, but there is %q: labels must match exactly", label, labels[like])
			case cut >= 0:
				return nil, fmt.Errorf(`there is no label %q: write one that holds a comma in double quotes, as in '"%s",Other'`, label, labels[cut])
			default:
				absent = append(absent, label)
			}
			uses[label] = use
		}
	}
	if len(absent) == len(uses) {
		return nil, fmt.Errorf("it has none of the categories; its labels are %s", listed(labels))
	}
	if len(absent) > 0 {
		warn(fmt.Sprintf("nothing is labelled %s, which still counts among the categories; the labels are %s", listed(absent), listed(labels)))
	}
	return uses, nil
}

func (s Sources) loadParcels(city *walkability.City, frame *Frame, warn func(string)) error {
	if s.Parcels == "" {
		return nil
	}
	parcels, err := frame.readPolygons(s.Parcels, "", warn)
	if err != nil {
		return err
	}
	addresses, err := frame.readPlaces(s.Addresses)
	if err != nil {
		return err
	}
	for _, shape := range addresses.shapes {
		city.Addresses = append(city.Addresses, placesOf(shape)...)
	}
	return frame.areas(parcels, func(int) bool { return true }, func(_ int, area orb.MultiPolygon) { city.Parcels = append(city.Parcels, area) })
}
