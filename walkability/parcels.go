package walkability

import (
	"math"

	"github.com/paulmach/orb/planar"

	"elasticd.io/elasticd/walkability/geo"
	"elasticd.io/elasticd/walkability/scan"
)

// parcelCache works out the net density.
type parcelCache struct {
	*Index
	known map[int32]*parcel
	size  int
	homes geo.Set
	union scan.Union
}

type parcel struct {
	addresses []int32
	area      float64
	spans     []scan.Span
}

func newParcelCache(x *Index) parcelCache {
	return parcelCache{Index: x, known: map[int32]*parcel{}, homes: geo.NewSet(len(x.Addresses))}
}

// residential gives the area of those parcels that hold an address, whole and dissolved, and counts the addresses.
func (c *parcelCache) residential(touched []int32, lines scan.Lines) (area float64, addresses int) {
	c.homes.Clear()
	var length float64
	for _, id := range touched {
		p := c.parcel(id, lines)
		for _, address := range p.addresses {
			c.homes.Add(address)
		}
		area, length = area+p.area, length+scan.Length(p.spans)
		c.union.Add(p.spans)
	}
	// The scan lines tell only what share overlaps, so that parcels which do not are exact.
	if dissolved := scan.Length(c.union.Take(nil)); length > 0 {
		area *= dissolved / length
	}
	return area, len(c.homes.Members)
}

func (c *parcelCache) parcel(id int32, lines scan.Lines) *parcel {
	if p := c.known[id]; p != nil {
		return p
	}
	p, shape := &parcel{}, c.Parcels[id]
	c.addressIndex.Search(shape.Bound(), func(address int32) {
		if planar.MultiPolygonContains(shape, c.Addresses[address]) {
			p.addresses = append(p.addresses, address)
		}
	})
	if len(p.addresses) > 0 {
		p.area, p.spans = planar.Area(shape), lines.Fill(nil, shape, math.MinInt32, math.MaxInt32)
	}
	c.known[id], c.size = p, c.size+8+len(p.spans)
	return p
}
