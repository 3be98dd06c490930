package raster

import (
	"cmp"
	"context"
	"image"
	"runtime"
	"sync"
)

// Options say how an image is pulled through. The zero value is sound.
type Options struct {
	// Threads defaults to the number of CPUs. With 1, reading, computing and writing take turns.
	Threads int
	// Tile is the width and height of a tile. One as wide as the image is a strip.
	Tile image.Point
	// Progress, if set, is told how many tiles are done.
	Progress func(done, total int)
}

// tileSize depends on the grid alone, so that the machines of a cluster agree.
func (o Options) tileSize(grid Grid) image.Point {
	size := image.Pt(blockSide, blockSide)
	// A small image gets smaller and even tiles, to keep every thread busy.
	if grid.Width*grid.Height < 32*blockSide*blockSide {
		even := func(length int) int { return (length-1)/((length-1)/180+1) + 1 }
		size = image.Pt(even(grid.Width), even(grid.Height))
	}
	return image.Pt(cmp.Or(o.Tile.X, size.X), cmp.Or(o.Tile.Y, size.Y))
}

// Areas cuts a rectangle into pieces of at most the given size, row by row.
func Areas(whole image.Rectangle, size image.Point) (areas []image.Rectangle) {
	for y := whole.Min.Y; y < whole.Max.Y; y += size.Y {
		for x := whole.Min.X; x < whole.Max.X; x += size.X {
			areas = append(areas, image.Rect(x, y, x+size.X, y+size.Y).Intersect(whole))
		}
	}
	return areas
}

// Reduce measures every tile in parallel, and folds the measures one at a time in the order of the tiles, so
// that the result does not depend on threads. A measure must not keep its tile.
func Reduce[T any](ctx context.Context, img Image, opts Options, measure func(*Tile) T, fold func(T)) error {
	return inOrder(ctx, Areas(img.Grid().Rect(), opts.tileSize(img.Grid())), opts, func(area image.Rectangle) (none T, _ error) {
		tile, err := Load(img, area)
		if err != nil {
			return none, err
		}
		defer tile.Release()
		return measure(tile), nil
	}, func(measured T) error {
		fold(measured)
		return nil
	})
}

// inOrder works on areas in parallel, and finishes them in order. Few are in flight, which bounds memory.
func inOrder[T any](ctx context.Context, areas []image.Rectangle, opts Options, work func(image.Rectangle) (T, error), finish func(T) error) error {
	type outcome struct {
		value T
		err   error
	}
	workers, ahead := 1, 1
	if threads := cmp.Or(opts.Threads, runtime.GOMAXPROCS(0)); threads > 1 {
		// The extra worker computes while another waits for a file.
		workers, ahead = threads+1, 3*threads
	}
	var running sync.WaitGroup
	defer running.Wait()
	tasks, outcomes := make(chan func(), ahead), make([]chan outcome, 0, ahead)
	defer close(tasks)
	for range workers {
		running.Go(func() {
			for task := range tasks {
				task()
			}
		})
	}
	for done := range areas {
		if opts.Progress != nil {
			opts.Progress(done, len(areas))
		}
		for len(outcomes) < min(ahead, len(areas)-done) {
			area, result := areas[done+len(outcomes)], make(chan outcome, 1)
			outcomes = append(outcomes, result)
			tasks <- func() {
				value, err := work(area)
				result <- outcome{value, err}
			}
		}
		next := <-outcomes[0]
		outcomes = outcomes[1:]
		if err := cmp.Or(next.err, context.Cause(ctx)); err != nil {
			return err
		}
		if err := finish(next.value); err != nil {
			return err
		}
	}
	if opts.Progress != nil && len(areas) > 0 {
		opts.Progress(len(areas), len(areas))
	}
	return nil
}
