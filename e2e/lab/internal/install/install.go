// Package install puts what the lab runs on a Debian 12 machine. Debian's packages are installed as
// usual; the rest goes to the user's cache folder. What is already there is left alone.
package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"elasticd.io/elasticd/e2e/lab/internal/site"
)

// Needs lists the optional parts.
type Needs struct {
	Kubernetes    bool
	Product       bool
	MetricsServer bool
	Docker        bool
}

type installer struct {
	checkout string
	spec     site.Spec
}

// Ensure installs and builds what a lab needs, and says where it is.
func Ensure(checkout string, needs Needs) (site.Spec, error) {
	cache, err := cacheFolder()
	if err != nil {
		return site.Spec{}, err
	}
	i := &installer{checkout: checkout, spec: site.Spec{
		OpenStackOnly: !needs.Kubernetes,
		Cache:         cache,
		PasteDir:      filepath.Join(cache, "paste"),
		DockerDir:     filepath.Join(cache, "docker"),
		ProductDir:    filepath.Join(buildFolder(cache, checkout), "product"),
		Programs:      map[string]string{"metrics-server": filepath.Join(cache, "bin", "metrics-server")},
	}}
	steps := []struct {
		name   string
		wanted bool
		run    func() error
	}{
		{"packages", true, installPackages},
		{"paste-files", true, i.pasteFiles},
		{"containerd", needs.Kubernetes, i.containerd},
		{"criu", needs.Kubernetes, i.criu},
		{"kubernetes", needs.Kubernetes, i.kubernetes},
		{"metrics-server", needs.MetricsServer, i.metricsServer},
		{"docker", needs.Docker, i.docker},
		{"labd", true, i.buildLab},
		{"product", needs.Product, i.buildProduct},
	}
	for _, step := range steps {
		if !step.wanted {
			continue
		}
		if err := locked(filepath.Join(cache, "locks", step.name), step.run); err != nil {
			return site.Spec{}, fmt.Errorf("install %s: %w", step.name, err)
		}
	}
	return i.spec, nil
}

func cacheFolder() (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache := filepath.Join(base, "elasticd")
	if err := os.MkdirAll(filepath.Join(cache, "locks"), 0o755); err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(cache)
}

// locked keeps concurrent runs from taking the same step at once.
func locked(path string, step func() error) error {
	lock, err := os.Create(path)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return step()
}

// ensureFolder has fill make a missing folder under another name, so that an interrupted
// installation is never taken for a whole one.
func ensureFolder(path, what string, fill func(folder string) error) error {
	if exists(path) {
		return nil
	}
	announce(what)
	partial := path + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := fill(partial); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func announce(what string) { fmt.Fprintln(os.Stderr, "lab: installing", what) }

// run shows a command's output only if it fails.
func run(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, output)
	}
	return nil
}
