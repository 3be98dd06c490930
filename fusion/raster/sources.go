package raster

// #include <stdlib.h>
// #include <cpl_string.h>
// #include <gdal.h>
//
// static char **filesOf(const char *name) {
// 	CPLPushErrorHandler(CPLQuietErrorHandler);
// 	GDALDatasetH dataset = GDALOpenEx(name, GDAL_OF_RASTER, NULL, NULL, NULL);
// 	char **files = NULL;
// 	if (dataset) {
// 		files = GDALGetFileList(dataset);
// 		GDALClose(dataset);
// 	}
// 	CPLPopErrorHandler();
// 	return files;
// }
import "C"

import (
	"errors"
	"os"
	"slices"
	"unsafe"

	"elasticd.io/elasticd/internal/atomicfile"
)

// Sources are the paths and all files that GDAL reads for them, such as headers and the members of a VRT.
func Sources(paths ...string) []string {
	startGDAL()
	// A VRT may name itself by ever longer paths.
	const mostSources = 10000
	sources := slices.Clone(paths)
	for i := 0; i < len(sources) && i < mostSources; i++ {
		name := C.CString(sources[i])
		files := C.filesOf(name)
		for _, file := range unsafe.Slice(files, C.CSLCount(files)) {
			if path := C.GoString(file); !slices.Contains(sources, path) {
				sources = append(sources, path)
			}
		}
		C.CSLDestroy(files)
		C.free(unsafe.Pointer(name))
	}
	return sources
}

// CheckOutputs says, before any work is done, why an output cannot be written or would destroy a part of an input.
func CheckOutputs(inputs []string, outputs ...string) error {
	if slices.ContainsFunc(outputs, func(path string) bool { _, err := os.Stat(path); return err == nil }) {
		inputs = Sources(inputs...)
	}
	for _, path := range outputs {
		if path == "" {
			return errors.New("the output's name is empty: give one such as out.tif")
		}
		if err := atomicfile.Check(path, inputs...); err != nil {
			return err
		}
	}
	return nil
}
