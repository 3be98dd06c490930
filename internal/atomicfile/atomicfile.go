// Package atomicfile replaces a file whole or not at all, for writers such as GDAL that want a path.
package atomicfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Write has create make the file under a temporary path, in a folder of its own inside staging, and then
// moves it to path. Staging must be on the same file system.
func Write(path, staging string, create func(temporary string) error) error {
	folder, err := os.MkdirTemp(staging, ".partial-")
	if err != nil {
		return fmt.Errorf("writing %s: %w", path, errors.Unwrap(err))
	}
	defer os.RemoveAll(folder)
	temporary := filepath.Join(folder, filepath.Base(path))
	if err := create(temporary); err != nil {
		return err
	}
	file, err := os.Open(temporary)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(temporary, path)
}

// Stream replaces the file with what write writes.
func Stream(path string, write func(io.Writer) error) error {
	return Write(path, filepath.Dir(path), func(temporary string) error {
		file, err := os.Create(temporary)
		if err != nil {
			return err
		}
		buffered := bufio.NewWriterSize(file, 1<<16)
		if err := cmp.Or(write(buffered), buffered.Flush(), file.Close()); err != nil {
			return fmt.Errorf("writing %s: %w", path, cmp.Or(errors.Unwrap(err), err))
		}
		return nil
	})
}

// Check says, before any work is done, why path cannot be written or would destroy one of the inputs.
func Check(path string, inputs ...string) error {
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return fmt.Errorf("cannot write %s: make the folder %s first", path, filepath.Dir(path))
	}
	existing, err := os.Stat(path)
	if err != nil {
		return nil
	}
	if !existing.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s, which is not a file: give the name of one", path)
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil && os.SameFile(existing, info) {
			return fmt.Errorf("%s is also an input: give the output another name", path)
		}
	}
	return nil
}
