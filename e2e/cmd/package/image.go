package main

import (
	"archive/tar"
	"bytes"
	"fmt"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// user is the ID that distroless images call nonroot.
const user = 65532

// entry is a copy of the file at source or, without one, a folder.
type entry struct {
	source string
	mode   int64
	owner  int
}

// tree maps absolute paths in an image to what is there.
type tree map[string]entry

// image has two layers, so that a new build of the program shares the large one with the last.
func (r recipe) image(program string) (v1.Image, error) {
	system, err := systemFiles(program, r.data)
	if err != nil {
		return nil, err
	}
	entrypoint := "/usr/bin/" + r.program
	own := tree{entrypoint: {source: program, mode: 0o755}, "/tmp": {mode: 0o1777}}
	for _, folder := range r.writable {
		own[folder] = entry{mode: 0o755, owner: user}
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{entrypoint}, User: fmt.Sprintf("%d:%[1]d", user), Env: []string{"PATH=/usr/bin"}},
	})
	if err != nil {
		return nil, err
	}
	for _, files := range []tree{system, own} {
		layer, err := files.layer()
		if err != nil {
			return nil, err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return nil, err
		}
	}
	return image, nil
}

// layer is sorted and has no times, so the same files give the same bytes. A push to a registry compresses it.
func (t tree) layer() (v1.Layer, error) {
	all := maps.Clone(t)
	for name := range t {
		for folder := path.Dir(name); folder != "/"; folder = path.Dir(folder) {
			if _, listed := all[folder]; !listed {
				all[folder] = entry{mode: 0o755}
			}
		}
	}
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if err := all[name].write(archive, name[1:]); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return static.NewLayer(packed.Bytes(), types.DockerUncompressedLayer), err
}

func (e entry) write(archive *tar.Writer, name string) error {
	header := &tar.Header{Typeflag: tar.TypeDir, Name: name + "/", Mode: e.mode, Uid: e.owner, Gid: e.owner}
	if e.source == "" {
		return archive.WriteHeader(header)
	}
	content, err := os.ReadFile(e.source)
	if err != nil {
		return err
	}
	header.Typeflag, header.Name, header.Size = tar.TypeReg, name, int64(len(content))
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}

// writeArchive uses the layout of `docker save`, the one that containerd and Docker before 25 both read.
func writeArchive(file, tag string, image v1.Image) error {
	reference, err := name.NewTag(tag)
	if err != nil {
		return err
	}
	return tarball.WriteToFile(file, reference, image)
}
