package report

import (
	"math"
	"strings"

	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/gis"
)

const stranded, cutShort = "stranded", "cut_short"

func flagsOf(r *walkability.Result) (flags []string) {
	if r.Stranded {
		flags = append(flags, stranded)
	}
	if r.CutShort {
		flags = append(flags, cutShort)
	}
	return flags
}

type column struct {
	gis.Field
	// value is nil or NaN where an origin has none.
	value func(origin int) any
}

type columns []column

func (cs columns) row(origin int) []any {
	values := make([]any, len(cs))
	for i, c := range cs {
		values[i] = c.value(origin)
		if number, ok := values[i].(float64); ok && math.IsNaN(number) {
			values[i] = nil
		}
	}
	return values
}

// columns has AURIN's names first, then our extras, and then the origins' own attributes.
func (r *Run) columns(norms walkability.Norms) (cs columns) {
	type result = *walkability.Result
	// A GeoPackage has two columns of its own, and ignores letter case.
	taken := map[string]bool{"fid": true, "geom": true}
	add := func(name string, like any, value func(origin int) any) {
		for taken[strings.ToLower(name)] {
			name += "_"
		}
		taken[strings.ToLower(name)], cs = true, append(cs, column{gis.Field{Name: name, Like: like}, value})
	}
	measure := func(name string, like any, value func(result) any) {
		add(name, like, func(origin int) any {
			if !r.Results[origin].Walked() {
				return nil
			}
			return value(&r.Results[origin])
		})
	}
	number := func(name string, value func(result) float64) {
		measure(name, 0.0, func(m result) any { return value(m) })
	}
	count := func(name string, value func(result) int) { measure(name, 0, func(m result) any { return value(m) }) }

	add("id", "", func(origin int) any { return r.Origins.List[origin].ID })
	add("status", "", func(origin int) any { return string(r.Results[origin].Status) })
	number("SnapDistance", func(m result) float64 { return m.SnapDistance })
	number("ReachedLength", func(m result) float64 { return m.ReachedLength })
	number("Area", func(m result) float64 { return m.Area })
	count("Connections", func(m result) int { return m.Connections })
	number("Connectivity", result.Connectivity)
	count("DensityZones", func(m result) int { return m.DensityZones })
	number("AverageDensity", func(m result) float64 {
		if m.DensityZones == 0 {
			return math.NaN()
		}
		return m.AverageDensity
	})
	for i, category := range r.Categories {
		number("LUM_"+strings.ReplaceAll(category, "+", "_and_"), func(m result) float64 { return m.LandUse[i] })
	}
	number("LandUseMixMeasure", result.Mix)
	for i, name := range []string{"Connectivity_ZScore", "Density_ZScore", "LUM_ZScore", "SumZScore"} {
		number(name, func(m result) float64 { return norms.Scores(m)[i] })
	}
	number("ApportionedDensity", func(m result) float64 { return m.ApportionedDensity })
	if r.NetDensity {
		number("AreaResidentialHA", result.ResidentialHectares)
		count("PointsCountResidential", func(m result) int { return m.Addresses })
		number("NettDensity", func(m result) float64 { return float64(m.Addresses) / m.ResidentialHectares() })
	}
	measure("flags", "", func(m result) any { return strings.Join(flagsOf(m), " ") })
	for i, field := range r.Origins.Fields {
		add(field, "", func(origin int) any { return r.Origins.List[origin].Attributes[i] })
	}
	return cs
}
