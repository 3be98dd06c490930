package sample

import "math"

// bandNames are the bands that a scene can have, in order. One with fewer takes those that say most about plants.
var bandNames = []string{"blue", "green", "red", "nir", "swir1", "swir2"}

var bandsOfCount = [][]int{1: {3}, 2: {2, 3}, 3: {1, 2, 3}, 4: {0, 1, 2, 3}, 5: {0, 1, 2, 3, 4}, 6: {0, 1, 2, 3, 4, 5}}

// Reflectance times 10000 of the things that land is a mix of.
var (
	soil   = [6]float64{850, 1200, 1550, 2200, 3100, 2600}
	leaves = [6]float64{280, 620, 350, 4600, 1900, 850}
	water  = [6]float64{420, 480, 330, 210, 110, 80}
)

// cover is how green a kind of land is on the first base date, the date to predict, and the second base date.
type cover struct {
	green      [3]float64
	brightness float64
	wet        bool
}

var (
	fields = []cover{
		{green: [3]float64{0.15, 0.62, 0.85}, brightness: 1},
		{green: [3]float64{0.80, 0.42, 0.20}, brightness: 1.05},
		{green: [3]float64{0.45, 0.62, 0.68}, brightness: 0.9},
		{green: [3]float64{0.05, 0.12, 0.15}, brightness: 1.15},
	}
	pivot  = cover{green: [3]float64{0.55, 0.88, 1}, brightness: 1.1}
	forest = cover{green: [3]float64{0.78, 0.9, 0.95}, brightness: 0.62}
	river  = cover{brightness: 1, wet: true}
)

func (c cover) reflectance(date, band int) float64 {
	if c.wet {
		return water[band]
	}
	return c.brightness * (soil[band] + c.green[date]*(leaves[band]-soil[band]))
}

// coverAt lays out farms of 48 pixels a side, some with a centre pivot, among woods and rivers.
func coverAt(x, y int) cover {
	const farm, riverSpacing = 48, 900
	fx, fy := float64(x), float64(y)
	if math.Abs(math.Mod(fy+0.35*fx+160*smooth(fx/130, fy/400, 1), riverSpacing)-riverSpacing/2) < 5 {
		return river
	}
	if smooth(fx/110, fy/110, 2)+0.25*smooth(fx/17, fy/17, 3) > 0.88 {
		return forest
	}
	column, row, dx, dy := x/farm, y/farm, x%farm-farm/2, y%farm-farm/2
	kind, plot := random(column, row, 4), 0
	switch {
	case kind < 0.2 && dx*dx+dy*dy <= 20*20:
		return pivot
	case kind < 0.2:
		return fields[len(fields)-1]
	case kind < 0.55:
		plot = x % farm / 16
	case kind < 0.85:
		plot = y % farm / 12
	}
	field := fields[int(random(column, row, 10+plot)*float64(len(fields)))]
	field.brightness *= 0.92 + 0.16*random(column, row, 20+plot)
	return field
}

// random is from 0 to 1, and depends on its arguments alone, so that tiles can be made in any order.
func random(x, y, stream int) float64 {
	bits := uint64(x)*0x9e3779b97f4a7c15 + uint64(y)*0xc2b2ae3d27d4eb4f + uint64(stream)*0x165667b19e3779f9
	for range 2 {
		bits = (bits ^ bits>>32) * 0xd6e8feb86659fd93
	}
	return float64(bits>>11) / (1 << 53)
}

// smooth blends the random values at the corners of unit squares.
func smooth(x, y float64, stream int) float64 {
	column, row := int(x), int(y)
	across, down := ease(x-float64(column)), ease(y-float64(row))
	top := (1-across)*random(column, row, stream) + across*random(column+1, row, stream)
	return (1-down)*top + down*((1-across)*random(column, row+1, stream)+across*random(column+1, row+1, stream))
}

func ease(t float64) float64 { return t * t * (3 - 2*t) }
