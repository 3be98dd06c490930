// Package reference finds the real data that some tests read. It belongs to others, and lies beside the checkout.
package reference

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
)

// Path is that of a file or folder in the data. Without it the test is skipped, or fails if CI is true.
func Path(t testing.TB, name string) string {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	path := filepath.Join(source, "../../../../shared", name)
	if _, err := os.Stat(path); err != nil && os.Getenv("CI") == "true" {
		t.Fatal(err)
	} else if err != nil {
		t.Skipf("this test needs %s, which is not part of the project: see docs/contributing.md", path)
	}
	return path
}
