package main

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// ls is a small program with shared libraries.
var ls = recipe{program: "ls", writable: []string{"/data"}}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// packAs packs a new copy of a system program under the name ls, and returns the archive's bytes.
func packAs(t *testing.T, program, dist string) []byte {
	t.Helper()
	bin := t.TempDir()
	content, err := os.ReadFile("/bin/" + program)
	must(t, err)
	must(t, os.WriteFile(filepath.Join(bin, "ls"), content, 0o700))
	must(t, pack(ls, bin, dist))
	archive, err := os.ReadFile(filepath.Join(dist, "ls.tar"))
	must(t, err)
	return archive
}

func TestImageHoldsLibrariesAndTheirCopyrights(t *testing.T) {
	dist := t.TempDir()
	packAs(t, "ls", dist)
	image, err := tarball.ImageFromPath(filepath.Join(dist, "ls.tar"), nil)
	must(t, err)
	config, err := image.ConfigFile()
	must(t, err)
	if config.Config.User != "65532:65532" {
		t.Errorf("the user is %q", config.Config.User)
	}
	owners := map[string]int{}
	for files := tar.NewReader(mutate.Extract(image)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		must(t, err)
		owners[filepath.Clean(header.Name)], owners[filepath.Base(header.Name)] = header.Uid, header.Uid
	}
	for name, want := range map[string]int{"usr/bin/ls": 0, "libc.so.6": 0, "usr/share/doc/libc6/copyright": 0, "data": user} {
		if owner, found := owners[name]; !found || owner != want {
			t.Errorf("%s: found %t, owner %d, want %d", name, found, owner, want)
		}
	}
}

func TestArchiveChangesOnlyWithItsFiles(t *testing.T) {
	dist := t.TempDir()
	first := packAs(t, "ls", dist)
	if !bytes.Equal(first, packAs(t, "ls", t.TempDir())) {
		t.Error("two builds differ")
	}
	archive, longAgo := filepath.Join(dist, "ls.tar"), time.Unix(1, 0)
	must(t, os.Chtimes(archive, longAgo, longAgo))
	packAs(t, "ls", dist)
	if info, err := os.Stat(archive); err != nil || !info.ModTime().Equal(longAgo) {
		t.Errorf("an unchanged archive was written again (%v)", err)
	}
	if bytes.Equal(first, packAs(t, "cat", dist)) {
		t.Error("another program gave the same archive")
	}
}

func TestFileFromNoPackageIsRefused(t *testing.T) {
	stray := filepath.Join(t.TempDir(), "grid.gsb")
	must(t, os.WriteFile(stray, nil, 0o644))
	if _, err := systemFiles("/bin/ls", []string{stray}); err == nil || !strings.Contains(err.Error(), "grid.gsb is from no Debian package") {
		t.Errorf("got %v", err)
	}
}
