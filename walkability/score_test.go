package walkability_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/paulmach/orb"
	"github.com/paulmach/orb/planar"

	"elasticd.io/elasticd/walkability"
	"elasticd.io/elasticd/walkability/geo"
)

var usual = walkability.Method{Distance: 800, Buffer: 50}

func box(left, bottom, right, top float64) orb.MultiPolygon {
	return orb.MultiPolygon{orb.Bound{Min: orb.Point{left, bottom}, Max: orb.Point{right, top}}.ToPolygon()}
}

func scorer(t *testing.T, city walkability.City) *walkability.Scorer {
	t.Helper()
	index, err := walkability.NewIndex(&city)
	if err != nil {
		t.Fatal(err)
	}
	return index.Scorer()
}

func near(t *testing.T, what string, got, want, share float64) {
	t.Helper()
	if !(math.Abs(got-want) <= share*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestWorkedExamples(t *testing.T) {
	type roads = []orb.LineString
	for name, c := range map[string]struct {
		roads        roads
		origin       orb.Point
		endsOnly     bool
		length, area float64
		connections  int
	}{
		"one road":                     {roads{{{0, 0}, {2000, 0}}}, orb.Point{1000, 30}, false, 1600, 167_854, 0},
		"four arms":                    {roads{{{0, 0}, {1000, 0}}, {{0, 0}, {-1000, 0}}, {{0, 0}, {0, 1000}}, {{0, 0}, {0, -1000}}}, orb.Point{}, false, 3200, 325_708, 1},
		"a bridge":                     {roads{{{-1000, 0}, {1000, 0}}, {{0, -1000}, {0, 1000}}}, orb.Point{100, 0}, false, 1600, 167_854, 0},
		"a loop":                       {roads{{{0, 0}, {500, 0}, {500, 500}, {0, 500}, {0, 0}}}, orb.Point{100, 0}, false, 1600, 166_244.5, 0},
		"unsplit ways":                 {roads{{{-1000, 0}, {0, 0}, {0, 0}, {1000, 0}}, {{0, -1000}, {0, 0}, {0, 1000}}}, orb.Point{}, false, 3200, 325_708, 1},
		"the same, by their ends only": {roads{{{-1000, 0}, {0, 0}, {1000, 0}}, {{0, -1000}, {0, 0}, {0, 1000}}}, orb.Point{}, true, 1600, 167_854, 0},
		"a tie goes to the first":      {roads{{{0, 10}, {100, 10}}, {{0, -10}, {2000, -10}}}, orb.Point{50, 0}, false, 100, 17_854, 0},
		"beyond a dead end":            {roads{{{0, 0}, {2000, 0}}, {{5, 5}, {5, 5}}}, orb.Point{-850, 0}, false, 800, 87_854, 0},
		"along the scan lines":         {roads{{{0, 0}, {2000 * math.Cos(0.3), 2000 * math.Sin(0.3)}}}, orb.Point{}, false, 800, 87_854, 0},
	} {
		t.Run(name, func(t *testing.T) {
			method := usual
			method.EndsOnly = c.endsOnly
			r := scorer(t, walkability.City{Method: method, Roads: c.roads}).Score(c.origin, true)
			near(t, "the length", r.ReachedLength, c.length, 1e-12)
			near(t, "the area", r.Area, c.area, 0.0005)
			near(t, "the outline's area", planar.Area(r.Outline.Rings()), c.area, 0.008)
			if r.Connections != c.connections || r.Status != walkability.NoPopulation {
				t.Errorf("got %d connections and %s", r.Connections, r.Status)
			}
		})
	}
}

func TestMeasuresOfOneStreet(t *testing.T) {
	method := usual
	method.Categories = []string{"A", "B", "absent"}
	s := scorer(t, walkability.City{
		Method: method,
		// The junction at (1000, 50) cannot be walked to, but is on the outline.
		Roads: []orb.LineString{{{0, 0}, {2000, 0}}, {{1000, 50}, {1000, 90}}, {{1000, 50}, {990, 90}}, {{1000, 50}, {1010, 90}}},
		Zones: []orb.MultiPolygon{box(500, -100, 600, 100), box(700, 50, 800, 150), box(700, 50.1, 800, 150), box(-5000, -5000, 5000, 5000)}, Counts: []float64{100, 30, 999, 10_000},
		Plots: []orb.MultiPolygon{box(500, -100, 600, 100), box(500, -100, 600, 0), box(900, 0, 1000, 10)}, Uses: []int{0, 0, 1},
		Parcels:   []orb.MultiPolygon{box(300, 40, 400, 140), box(300, 40, 400, 140), box(350, 40, 450, 140), box(600, 0, 700, 100), box(300, 60, 400, 90)},
		Addresses: []orb.Point{{310, 100}, {390, 80}, {450, 140}, {900, 0}},
	})
	r := s.Score(orb.Point{1000, -20}, false)
	if r.Status != walkability.OK || r.Connections != 1 || r.DensityZones != 3 || r.SnapDistance != 20 || r.Addresses != 3 {
		t.Errorf("got %+v", r)
	}
	near(t, "the density", r.AverageDensity, (50+30+1)/3.0, 1e-12)
	near(t, "the apportioned density", r.ApportionedDensity, 50/16.7854+1, 0.001)
	near(t, "land under two plots", r.LandUse[0], 15_000, 0.001)
	near(t, "the mix", r.Mix(), -(15.0/16*math.Log(15.0/16)+1.0/16*math.Log(1.0/16))/math.Log(3), 0.002)
	near(t, "the dissolved parcels", r.ResidentialHectares(), 1.5, 0.002)

	if far, lost := s.Score(orb.Point{1000, -851}, true), s.Score(geo.Nowhere, true); far.Status != walkability.NoRoad || lost.Status != walkability.NoLocation {
		t.Errorf("got %s and %s", far.Status, lost.Status)
	}
	if scrap, middle, end := s.Score(orb.Point{1000, 80}, false), r, s.Score(orb.Point{300, 0}, false); !scrap.Stranded || middle.Stranded || middle.CutShort || !end.CutShort {
		t.Errorf("got %+v on the scrap, %+v in the middle and %+v near the end", scrap, middle, end)
	}
}

// tangle is a random network with curves, loops, parallel edges and gaps.
func tangle(random *rand.Rand) (roads []orb.LineString) {
	nodes := make([]orb.Point, 60)
	for i := range nodes {
		nodes[i] = orb.Point{float64(i%8)*120 + 100*random.Float64(), float64(i/8)*120 + 100*random.Float64()}
	}
	for range 110 {
		from := random.IntN(len(nodes))
		a, b := nodes[from], nodes[(from+[]int{0, 1, 1, 8, 8, 9}[random.IntN(6)])%len(nodes)]
		middle := geo.Along(a, b, 0.5)
		roads = append(roads, orb.LineString{a, {middle[0] + 60*random.Float64(), middle[1] - 60*random.Float64()}, b})
	}
	return roads
}

// crumbs cuts the roads into steps of about a metre, and gives the ends of those within the distance of the first.
func crumbs(roads []orb.LineString, distance float64) (reached []orb.Point, length float64) {
	var steps [][2]orb.Point
	for _, road := range roads {
		for i, b := range road[1:] {
			last, count := road[i], int(planar.Distance(road[i], b))+1
			for step := 1; step < count; step++ {
				next := geo.Along(road[i], b, float64(step)/float64(count))
				steps, last = append(steps, [2]orb.Point{last, next}), next
			}
			steps = append(steps, [2]orb.Point{last, b})
		}
	}
	neighbours := map[orb.Point][]orb.Point{}
	for _, s := range steps {
		neighbours[s[0]], neighbours[s[1]] = append(neighbours[s[0]], s[1]), append(neighbours[s[1]], s[0])
	}
	left := map[orb.Point]float64{roads[0][0]: distance}
	for waiting := []orb.Point{roads[0][0]}; len(waiting) > 0; waiting = waiting[1:] {
		for _, next := range neighbours[waiting[0]] {
			if rest := left[waiting[0]] - planar.Distance(waiting[0], next); rest > left[next]+1e-9 {
				left[next], waiting = rest, append(waiting, next)
			}
		}
	}
	for _, s := range steps {
		length += min(planar.Distance(s[0], s[1]), left[s[0]]+left[s[1]])
	}
	for p := range left {
		reached = append(reached, p)
	}
	return reached, length
}

func TestRandomNetworksAgreeWithBruteForce(t *testing.T) {
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 0))
		method := walkability.Method{Distance: 100 + 600*random.Float64(), Buffer: 15 + 50*random.Float64()}
		roads := tangle(random)
		r := scorer(t, walkability.City{Method: method, Roads: roads}).Score(roads[0][0], true)
		reached, length := crumbs(roads, method.Distance)
		near(t, "the length", r.ReachedLength, length, 1e-6)
		outline, index := r.Outline.Rings(), geo.IndexOf(reached)
		near(t, "the outline's area", planar.Area(outline), r.Area, 0.008)
		if outline[0].Orientation() != orb.CCW {
			t.Errorf("seed %d: the shell runs clockwise", seed)
		}
		for range 300 {
			start := reached[random.IntN(len(reached))]
			probe, gap := orb.Point{start[0] + 2*method.Buffer*(2*random.Float64()-1), start[1] + 2*method.Buffer*(2*random.Float64()-1)}, math.Inf(1)
			index.Search(probe.Bound().Pad(2*method.Buffer), func(id int32) { gap = min(gap, planar.Distance(probe, reached[id])) })
			if inside := planar.PolygonContains(outline, probe); math.Abs(gap-method.Buffer) > 3 && inside != (gap < method.Buffer) {
				t.Fatalf("seed %d: a point %.1f m from the walk, with a buffer of %.1f, is inside: %t", seed, gap, method.Buffer, inside)
			}
		}
	}
}

func TestResultsDoNotDependOnOrderThreadsOrOutlines(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 0))
	city := walkability.City{Method: walkability.Method{Distance: 500, Buffer: 50, Categories: []string{"A", "B"}}, Roads: tangle(random)}
	var origins []walkability.Origin
	for i := range 100 {
		x, y := 1000*random.Float64(), 1000*random.Float64()
		city.Zones, city.Counts = append(city.Zones, box(x, y, x+90, y+70)), append(city.Counts, 1+x)
		city.Plots, city.Uses = append(city.Plots, box(y, x, y+70, x+90)), append(city.Uses, i%2)
		origins = append(origins, walkability.Origin{At: orb.Point{x, y}})
	}
	together, err := scorer(t, city).ScoreAll(t.Context(), origins, walkability.Options{Threads: 3, Outlines: true})
	for i := range together {
		together[i].Outline = nil
		if alone := scorer(t, city).Score(origins[i].At, false); err != nil || !reflect.DeepEqual(alone, together[i]) {
			t.Fatalf("alone: %+v\ntogether: %+v, %v", alone, together[i], err)
		}
	}
}

func TestZScores(t *testing.T) {
	result := func(status walkability.Status, connections int, density float64) walkability.Result {
		return walkability.Result{Status: status, Area: 1e6, Connections: connections, AverageDensity: density, LandUse: []float64{1, 2}}
	}
	results := []walkability.Result{result(walkability.OK, 10, 6), result(walkability.OK, 20, 4), result(walkability.OK, 30, 8), result(walkability.NoPopulation, 500, 0)}
	norms := walkability.NormsOf(usual, results)
	if got := norms.Scores(&results[1]); got[0] != 0 || got[1] != -1 || !math.IsNaN(got[2]) || got[3] != -1 {
		t.Errorf("got %v", got)
	}
	if got := norms.Scores(&results[3]); !math.IsNaN(got[0]) || !math.IsNaN(got[3]) {
		t.Errorf("got %v with no population", got)
	}
	if got := walkability.NormsOf(usual, results[:1]).Scores(&results[0]); !math.IsNaN(got[0]) || got[3] != 0 {
		t.Errorf("got %v for one origin", got)
	}
}
