package queue

import (
	"context"
	"errors"
	"log"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestAWrongTokenIsLoggedOnceOnEachSide(t *testing.T) {
	s := newScene(t)
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	s.must(err)
	defer file.Close()
	log.SetOutput(file)
	defer log.SetOutput(os.Stderr)
	ctx, cancel := context.WithTimeout(t.Context(), 1300*time.Millisecond)
	defer cancel()
	s.connect("not-the-token").Work(ctx, 4)
	var trouble Trouble
	for _, err := range []error{nil, errors.New("away"), nil, nil} {
		trouble.Note(t.Context(), err)
	}
	logged, err := os.ReadFile(file.Name())
	s.must(err)
	for words, want := range map[string]int{"authentication error": 1, "refuses the token": 1, "is ready": 1, "not-the-token": 0} {
		if strings.Count(string(logged), words) != want {
			t.Errorf("want %q %d times in:\n%s", words, want, logged)
		}
	}
}
