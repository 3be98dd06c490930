package install

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"elasticd.io/elasticd/e2e/lab/internal/site"
)

const (
	servicePolicyPath = "/usr/sbin/policy-rc.d"
	// The comment lets a later run recognise the file if this one is killed.
	refuseAllServices = "#!/bin/sh\n# Written by the elasticd lab while it installs packages.\nexit 101\n"
)

var packages = []string{
	"python3-keystone", "python3-heat", "python3-nova", "python3-placement", "python3-glance", "python3-pymysql",
	"mariadb-server", "rabbitmq-server",
	"runc", "containernetworking-plugins", "iproute2", "iptables", "mount", "procps", "util-linux", "curl",
	"ca-certificates", "debian-archive-keyring", "prometheus", "nfs-ganesha", "nfs-ganesha-vfs", "rpcbind",
	// For systemd-analyze, which checks the shipped units.
	"systemd",
	// For dockerd.
	"libdevmapper1.02.1",
}

func installPackages() error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("the lab needs Debian 12")
	}
	missing := slices.DeleteFunc(slices.Clone(packages), installedPackages())
	if len(missing) == 0 {
		return removeServicePolicy(servicePolicyPath)
	}
	announce("Debian packages: " + strings.Join(missing, " "))
	refreshIndex()
	return withoutServiceStarts(servicePolicyPath, func() error {
		return run(aptGet(append([]string{"install", "--yes", "--no-install-recommends"}, missing...)...))
	})
}

func installedPackages() func(name string) bool {
	// dpkg-query fails when it has never heard of a package, and still lists the others.
	output, _ := exec.Command("dpkg-query", append([]string{"--show", "--showformat=${Package}=${db:Status-Status}\n"}, packages...)...).Output()
	states := strings.Fields(string(output))
	return func(name string) bool { return slices.Contains(states, name+"=installed") }
}

// refreshIndex goes on after a failure, which may concern only some unrelated source.
// If Debian's own index is unusable, the next apt command says so.
func refreshIndex() {
	if err := run(aptGet("update", "-qq")); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
	}
}

// withoutServiceStarts keeps packages from starting their daemons on the host.
// A policy that the machine already has stays in force.
func withoutServiceStarts(policy string, install func() error) error {
	// Ctrl-C ends apt. This process has to live on, to remove the policy.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupts)

	if _, err := os.Lstat(policy); errors.Is(err, fs.ErrNotExist) {
		if err := os.WriteFile(policy, []byte(refuseAllServices), 0o755); err != nil {
			return err
		}
	}
	err := errors.Join(install(), removeServicePolicy(policy))
	if len(interrupts) > 0 {
		return errors.Join(errors.New("interrupted"), err)
	}
	return err
}

// removeServicePolicy removes the policy only if the lab wrote it.
func removeServicePolicy(policy string) error {
	if content, _ := os.ReadFile(policy); string(content) != refuseAllServices {
		return nil
	}
	return os.Remove(policy)
}

// pasteFiles unpacks packages whose installation would configure OpenStack on the host.
func (i *installer) pasteFiles() error {
	return ensureFolder(i.spec.PasteDir, "OpenStack's paste files", func(folder string) error {
		refreshIndex()
		return unpack(folder, nil, "heat-common", "nova-common", "glance-common")
	})
}

// docker is unpacked too, so the host gets no engine and keeps any that it has.
func (i *installer) docker() error {
	return ensureFolder(i.spec.DockerDir, "Docker", func(folder string) error {
		refreshIndex()
		return unpack(folder, nil, "docker.io")
	})
}

// unpack extracts packages into folder without installing them.
func unpack(folder string, aptOptions []string, names ...string) error {
	downloads := filepath.Join(folder, "downloads")
	if err := os.MkdirAll(downloads, 0o755); err != nil {
		return err
	}
	download := aptGet(slices.Concat(aptOptions, []string{"download"}, names)...)
	download.Dir = downloads
	if err := run(download); err != nil {
		return err
	}
	archives, err := os.ReadDir(downloads)
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if err := run(exec.Command("dpkg-deb", "--extract", filepath.Join(downloads, archive.Name()), folder)); err != nil {
			return err
		}
	}
	return os.RemoveAll(downloads)
}

func aptGet(args ...string) *exec.Cmd {
	cmd := exec.Command("apt-get", append([]string{"-o", "DPkg::Lock::Timeout=600"}, args...)...)
	// The packages' scripts must find Debian's Python, not one that comes first on the user's PATH.
	cmd.Env = append(os.Environ(), "DEBIAN_FRONTEND=noninteractive", "PATH="+site.SystemPath)
	return cmd
}
