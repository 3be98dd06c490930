package raster

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"image"
	"io"
	"os"
	"path/filepath"
	"slices"
	"unsafe"

	"github.com/google/renameio/v2"

	"elasticd.io/elasticd/internal/shard"
)

const manifestName = "manifest.json"

// Shard is the Index-th of Count shares of an image's tiles, counted from 1. Its zero value is all of them.
type Shard = shard.Shard

// Parts are the finished tiles of a GeoTIFF to be, in a folder beside it. They let a run resume, and machines share it.
type Parts struct {
	path, folder string
	manifest
	// merged is true if an earlier run has written the GeoTIFF, and left a receipt for it.
	merged bool
}

type manifest struct {
	Grid   Grid
	Bands  int
	Tile   image.Point
	Format Format
	Recipe string
}

// PartsFolder holds all that is unfinished of the GeoTIFF at path.
func PartsFolder(path string) string { return path + ".parts" }

// NewParts starts or reopens the parts of the GeoTIFF at path. The recipe must change whenever its pixels would.
func NewParts(path string, grid Grid, bands int, format Format, recipe string, opts Options) (*Parts, error) {
	p := &Parts{path: path, manifest: manifest{grid, bands, opts.tileSize(grid), format, recipe}}
	text, err := json.Marshal(p.manifest)
	if err != nil {
		return nil, err
	}
	p.folder = filepath.Join(PartsFolder(path), fmt.Sprintf("%.8x", sha256.Sum256(text)))
	p.merged = p.hasReceipt()
	if err := os.MkdirAll(p.folder, 0o777); err != nil {
		return nil, err
	}
	return p, renameio.WriteFile(filepath.Join(p.folder, manifestName), text, 0o666, renameio.WithTempDir(p.folder))
}

// OpenParts finds what shards have left for the GeoTIFF at path.
func OpenParts(path string) (*Parts, error) {
	runs, _ := os.ReadDir(PartsFolder(path))
	runs = slices.DeleteFunc(runs, func(entry os.DirEntry) bool { return !entry.IsDir() })
	switch {
	case len(runs) == 0:
		return nil, fmt.Errorf("there are no parts in %s: run the shards first, each with --out %s", PartsFolder(path), path)
	case len(runs) > 1:
		return nil, fmt.Errorf("%s holds parts from %d different sets of inputs or options: delete it, and run all shards alike", PartsFolder(path), len(runs))
	}
	p := &Parts{path: path, folder: filepath.Join(PartsFolder(path), runs[0].Name())}
	text, err := os.ReadFile(filepath.Join(p.folder, manifestName))
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, &p.manifest); err != nil || p.Bands < 1 || p.Tile.X < 1 || p.Tile.Y < 1 {
		return nil, fmt.Errorf("the manifest in %s is damaged: run any shard again", p.folder)
	}
	p.merged = p.hasReceipt()
	return p, nil
}

// Compute saves those of a shard's tiles that are not there yet, and counts the others. Each of the outputs, which
// share a tile size, takes the next bands of the image.
func Compute(ctx context.Context, img Image, outputs []*Parts, share Shard, opts Options) (resumed int, err error) {
	areas := shard.Of(share, outputs[0].areas())
	missing := slices.DeleteFunc(slices.Clone(areas), func(area image.Rectangle) bool {
		return !slices.ContainsFunc(outputs, func(p *Parts) bool { return !p.has(area) })
	})
	return len(areas) - len(missing), inOrder(ctx, missing, opts, func(area image.Rectangle) (none struct{}, _ error) {
		tile, err := Load(img, area)
		defer tile.Release()
		first := 0
		for _, p := range outputs {
			if err == nil && !p.merged {
				err = p.save(tile.Select(first, p.Bands))
			}
			first += p.Bands
		}
		return none, err
	}, func(struct{}) error { return nil })
}

// Merge writes the GeoTIFF, and then deletes the parts.
func (p *Parts) Merge(ctx context.Context, opts Options) error {
	if p.merged {
		return os.RemoveAll(PartsFolder(p.path))
	}
	areas := p.areas()
	missing := slices.DeleteFunc(slices.Clone(areas), func(area image.Rectangle) bool {
		_, err := os.Stat(p.fileOf(area))
		return err == nil
	})
	if len(missing) > 0 {
		return fmt.Errorf("%s lacks %d of its %d tiles, the first %d%% of the way through: run the shards that have not finished",
			p.path, len(missing), len(areas), 100*slices.Index(areas, missing[0])/len(areas))
	}
	opts.Tile = p.Tile
	if err := write(ctx, Generate(p.Grid, p.Bands, p.load), p.path, p.folder, p.Format, opts); err != nil {
		return err
	}
	return os.RemoveAll(PartsFolder(p.path))
}

// LeaveReceipt follows Merge in a run that has more to do. Until PartsFolder is deleted or the GeoTIFF changes, the same
// parts then count as finished.
func (p *Parts) LeaveReceipt() error {
	if err := os.MkdirAll(PartsFolder(p.path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(p.receipt(), nil, 0o666)
}

// receipt is a path that changes with the parts and with the GeoTIFF.
func (p *Parts) receipt() string {
	info, err := os.Stat(p.path)
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%s-merged-%d-%d", p.folder, info.Size(), info.ModTime().UnixNano())
}

func (p *Parts) hasReceipt() bool {
	_, err := os.Stat(p.receipt())
	return err == nil
}

func (p *Parts) areas() []image.Rectangle { return Areas(p.Grid.Rect(), p.Tile) }

func (p *Parts) fileOf(area image.Rectangle) string {
	return filepath.Join(p.folder, fmt.Sprintf("%d-%d", area.Min.Y, area.Min.X))
}

// bytes are the values of a tile that is not a crop, in this machine's byte order.
func (t *Tile) bytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(&t.values[0])), 4*t.Bands*t.bandStride)
}

// Checksum tells apart the values of tiles that are not crops.
func (t *Tile) Checksum() uint32 { return crc32.ChecksumIEEE(t.bytes()) }

// save does not wait for the disk: the checksum finds a part that a power cut has spoiled.
func (p *Parts) save(tile *Tile) error {
	file, err := renameio.NewPendingFile(p.fileOf(tile.Rect), renameio.WithTempDir(p.folder), renameio.WithPermissions(0o666))
	if err != nil {
		return err
	}
	_, err = file.Write(tile.bytes())
	if err := cmp.Or(err, binary.Write(file, binary.NativeEndian, tile.Checksum()), file.Close()); err != nil {
		return errors.Join(fmt.Errorf("saving a part of %s; finished parts are kept for the next run: %w", p.path, err), os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), p.fileOf(tile.Rect))
}

func (p *Parts) load(tile *Tile) error {
	file, err := os.Open(p.fileOf(tile.Rect))
	if err != nil {
		return err
	}
	defer file.Close()
	var checksum uint32
	if _, err := io.ReadFull(file, tile.bytes()); err != nil || binary.Read(file, binary.NativeEndian, &checksum) != nil || checksum != tile.Checksum() {
		return fmt.Errorf("the part %s is damaged: run the shards again, which redoes only such parts", file.Name())
	}
	return nil
}

func (p *Parts) has(area image.Rectangle) bool {
	tile := NewTile(area, p.Bands)
	defer tile.Release()
	return p.merged || p.load(tile) == nil
}
