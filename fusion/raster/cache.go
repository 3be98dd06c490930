package raster

// #cgo pkg-config: gdal
// #include <gdal.h>
import "C"

import (
	"os"
	"sync"

	"github.com/airbusgeo/godal"
)

var startGDAL = sync.OnceFunc(func() {
	godal.RegisterAll()
	growCache(32 << 20)
})

var cache struct {
	sync.Mutex
	bytes int
}

// growCache keeps GDAL's block cache at what open files need. Its default is a share of the machine: more than a
// small job should take, and for a wide image in strips so little that each strip is decoded once for every tile.
func growCache(bytes int) {
	cache.Lock()
	defer cache.Unlock()
	if cache.bytes += bytes; os.Getenv("GDAL_CACHEMAX") == "" {
		C.GDALSetCacheMax64(C.GIntBig(cache.bytes))
	}
}
