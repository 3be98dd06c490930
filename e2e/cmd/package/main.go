// Command package packs programs that make has built as container images, with no base image and no engine.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
)

// recipe is what an image holds besides its program and that program's shared libraries.
type recipe struct {
	program string
	// data are patterns of files and folders that come from Debian's packages.
	data []string
	// writable folders belong to the image's user, and so does a new Docker volume mounted on one.
	writable []string
}

// gdalData includes the C library's converters, which GDAL needs for a Shapefile that is not in UTF-8.
var gdalData = []string{"/usr/share/gdal", "/usr/share/proj", "/usr/lib/*/gconv"}

var recipes = []recipe{
	{program: "pestarfm", data: gdalData},
	{program: "walkability", data: gdalData, writable: []string{"/data"}},
}

func main() {
	bin := flag.String("bin", "../bin", "the folder of the programs")
	dist := flag.String("dist", "../dist", "the folder for the images")
	flag.Parse()
	for _, r := range recipes {
		if err := pack(r, *bin, *dist); err != nil {
			fmt.Fprintf(os.Stderr, "package: %s: %v\n", r.program, err)
			os.Exit(1)
		}
	}
}

// pack writes PROGRAM.tar and, last, the image's ID in PROGRAM.id. It leaves an archive with that ID alone.
func pack(r recipe, bin, dist string) error {
	image, err := r.image(filepath.Join(bin, r.program))
	if err != nil {
		return err
	}
	id, err := image.ConfigName()
	if err != nil {
		return err
	}
	archive, idFile := filepath.Join(dist, r.program+".tar"), filepath.Join(dist, r.program+".id")
	tag, line := "localhost/"+r.program+":dev", id.String()+"\n"
	previous, _ := os.ReadFile(idFile)
	if _, err := os.Stat(archive); err != nil || string(previous) != line {
		if err := errors.Join(os.MkdirAll(dist, 0o755), os.RemoveAll(idFile)); err != nil {
			return err
		}
		if err := writeArchive(archive, tag, image); err != nil {
			return err
		}
		if err := os.WriteFile(idFile, []byte(line), 0o644); err != nil {
			return err
		}
	}
	fmt.Println(filepath.Base(archive), tag, id)
	return nil
}
