package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var libraryPath = regexp.MustCompile(`(?m)(/\S+) \(0x[0-9a-f]+\)$`)

// systemFiles lists what a program needs of this machine, and the copyright files of the packages that it is from.
func systemFiles(program string, data []string) (tree, error) {
	libraries, err := librariesOf(program)
	if err != nil {
		return nil, err
	}
	files := tree{}
	if err := files.add(slices.Concat(libraries, data)...); err != nil || len(files) == 0 {
		return files, err
	}
	packages, err := packagesOf(slices.Collect(maps.Values(files)))
	if err != nil {
		return nil, err
	}
	notices := []string{"/usr/share/common-licenses"}
	for _, name := range packages {
		notices = append(notices, "/usr/share/doc/"+name+"/copyright")
	}
	return files, files.add(notices...)
}

// librariesOf includes the loader. A static program has none.
func librariesOf(program string) (paths []string, err error) {
	output, err := exec.Command("ldd", program).CombinedOutput()
	if bytes.Contains(output, []byte("not a dynamic executable")) {
		return nil, nil
	}
	if err != nil || bytes.Contains(output, []byte("not found")) {
		return nil, fmt.Errorf("ldd cannot list the libraries of %s: %s", program, output)
	}
	for _, match := range libraryPath.FindAllSubmatch(output, -1) {
		paths = append(paths, string(match[1]))
	}
	return paths, nil
}

// add takes in what each pattern matches, at the same path. A link becomes a copy of its file.
func (t tree) add(patterns ...string) error {
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		if len(matches) == 0 {
			return fmt.Errorf("%s is missing", pattern)
		}
		for _, match := range matches {
			if err := filepath.WalkDir(match, t.addFile); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t tree) addFile(path string, found fs.DirEntry, err error) error {
	if err != nil || found.IsDir() {
		return err
	}
	source, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	info, err := os.Stat(source)
	if err == nil {
		t[path] = entry{source: source, mode: int64(info.Mode().Perm())}
	}
	return err
}

// packagesOf fails for a file that is from no package, since its licence would be left out.
func packagesOf(files []entry) ([]string, error) {
	// Debian 12 lists some files of /usr/lib under /lib.
	args := []string{"--search"}
	for _, file := range files {
		args = append(args, file.source, strings.TrimPrefix(file.source, "/usr"))
	}
	// It fails for the spelling that it does not know, and still lists the other.
	output, err := exec.Command("dpkg-query", args...).Output()
	if len(output) == 0 {
		return nil, fmt.Errorf("dpkg-query: %w", err)
	}
	owners := map[string]string{}
	for line := range strings.Lines(string(output)) {
		if owner, path, ok := strings.Cut(strings.TrimSpace(line), ": "); ok && !strings.HasPrefix(owner, "diversion ") {
			owners[strings.TrimPrefix(path, "/usr")], _, _ = strings.Cut(owner, ":")
		}
	}
	var packages []string
	for _, file := range files {
		owner, known := owners[strings.TrimPrefix(file.source, "/usr")]
		if !known {
			return nil, fmt.Errorf("%s is from no Debian package", file.source)
		}
		packages = append(packages, owner)
	}
	slices.Sort(packages)
	return slices.Compact(packages), nil
}
