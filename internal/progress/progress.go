// Package progress shows how far a long job is, and the time left.
package progress

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// Func is told how much of a step is done. It is called by one goroutine at a time.
type Func func(done, total int)

// Steps gives the Func of each named step of a job.
type Steps func(step string) Func

// To draws a bar on a terminal, and writes a line every ten seconds anywhere else.
func To(w io.Writer) Steps {
	if file, ok := w.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return func(step string) Func { return bar(w, step) }
	}
	return func(step string) Func { return lines(w, step) }
}

// Start gives the step's Func, which is nil if the steps are not shown.
func (s Steps) Start(step string) Func {
	if s == nil {
		return nil
	}
	return s(step)
}

func bar(w io.Writer, step string) Func {
	var shown *progressbar.ProgressBar
	return func(done, total int) {
		if shown == nil {
			shown = progressbar.NewOptions(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(step),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		}
		_ = shown.Set(done) // A job does not fail for its progress bar.
	}
}

func lines(w io.Writer, step string) Func {
	started, last := time.Now(), time.Now()
	return func(done, total int) {
		if done == 0 || time.Since(last) < 10*time.Second {
			return
		}
		last = time.Now()
		left := time.Duration(float64(time.Since(started)) * float64(total-done) / float64(done))
		fmt.Fprintf(w, "%s: %d%%, %s left\n", step, 100*done/total, left.Round(time.Second))
	}
}
