package guest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"golang.org/x/sys/unix"

	"elasticd.io/elasticd/e2e/lab/internal/control"
	"elasticd.io/elasticd/e2e/lab/internal/site"
)

const (
	// hostRoot is where the host's files are until the server has taken what it needs.
	hostRoot   = "/.host"
	imagesPath = "/usr/local/share/images.tar"
)

// kubeletSysctls are machine-wide, and the kubelet writes each one unless it has this value already.
var kubeletSysctls = map[string]string{
	"vm/overcommit_memory":      "1",
	"vm/panic_on_oom":           "0",
	"kernel/panic":              "10",
	"kernel/panic_on_oops":      "1",
	"kernel/keys/root_maxkeys":  "1000000",
	"kernel/keys/root_maxbytes": "25000000",
}

// ownSysctls belong to a network, UTS, IPC or PID namespace, and so are not the host's. CRIU restores them.
var ownSysctls = []string{
	"net", "fs/mqueue", "kernel/hostname", "kernel/domainname", "kernel/ns_last_pid", "kernel/auto_msgmni",
	"kernel/sem", "kernel/sem_next_id", "kernel/msgmax", "kernel/msgmnb", "kernel/msgmni", "kernel/msg_next_id",
	"kernel/shmall", "kernel/shmmax", "kernel/shmmni", "kernel/shm_next_id", "kernel/shm_rmid_forced",
}

var devices = map[string]uint64{
	"null": unix.Mkdev(1, 3), "zero": unix.Mkdev(1, 5), "full": unix.Mkdev(1, 7),
	"random": unix.Mkdev(1, 8), "urandom": unix.Mkdev(1, 9), "kmsg": unix.Mkdev(1, 11), "tty": unix.Mkdev(5, 0),
	"fuse": unix.Mkdev(10, 229),
}

// mountFileSystems gives the server a copy-on-write view of the host's root, so that nothing it writes gets out.
func mountFileSystems(state site.State, spec site.Spec, server control.Server) error {
	folder := state.Server(server.ID)
	if err := switchRoot(filepath.Join(folder, "root")); err != nil {
		return err
	}
	for _, step := range []func() error{
		mountKernel,
		mountDevices,
		func() error { return maskKernel(server.MemoryMiB) },
		func() error { return mountDisks(folder, state.ServerLogs(server.Hostname, server.ID)) },
		func() error { return mountShared(state) },
		func() error { return mountPrograms(state, spec) },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return syscall.Unmount(hostRoot, syscall.MNT_DETACH)
}

func switchRoot(scratch string) error {
	if err := mount("tmpfs", scratch, 0, ""); err != nil {
		return err
	}
	upper, work, merged := scratch+"/upper", scratch+"/work", scratch+"/merged"
	if err := errors.Join(os.MkdirAll(upper+hostRoot, 0o755), os.Mkdir(work, 0o755)); err != nil {
		return err
	}
	if err := mount("overlay", merged, 0, "lowerdir=/,upperdir="+upper+",workdir="+work); err != nil {
		return err
	}
	if err := syscall.PivotRoot(merged, merged+hostRoot); err != nil {
		return fmt.Errorf("switch the root: %w", err)
	}
	return os.Chdir("/")
}

func mountKernel() error {
	return errors.Join(
		mount("proc", "/proc", 0, ""),
		mount("sysfs", "/sys", syscall.MS_RDONLY, ""),
		mount("tmpfs", "/run", 0, "mode=755"),
		mount("tmpfs", "/tmp", 0, ""),
	)
}

func mountDevices() error {
	if err := mount("tmpfs", "/dev", 0, "mode=755"); err != nil {
		return err
	}
	errs := []error{
		mount("tmpfs", "/dev/shm", 0, ""),
		mount("devpts", "/dev/pts", 0, "newinstance,ptmxmode=666"),
	}
	for name, number := range devices {
		errs = append(errs, syscall.Mknod("/dev/"+name, syscall.S_IFCHR, int(number)), os.Chmod("/dev/"+name, 0o666))
	}
	for name, target := range map[string]string{
		"ptmx": "pts/ptmx", "fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2",
	} {
		errs = append(errs, os.Symlink(target, "/dev/"+name))
	}
	return errors.Join(errs...)
}

// maskKernel leaves only the server's own sysctls writable, and shows the flavor's memory.
func maskKernel(memoryMiB int64) error {
	if err := bind("/proc/sys", "/proc/sys"); err != nil {
		return err
	}
	for _, name := range ownSysctls {
		if err := bind("/proc/sys/"+name, "/proc/sys/"+name); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	if err := makeReadOnly("/proc/sys"); err != nil {
		return err
	}
	meminfo, err := os.ReadFile("/proc/meminfo")
	if err != nil {
		return err
	}
	total := fmt.Sprintf("MemTotal: %d kB", memoryMiB*1024)
	errs := []error{cover("/proc/meminfo", regexp.MustCompile("MemTotal:.*").ReplaceAllString(string(meminfo), total))}
	for name, value := range kubeletSysctls {
		errs = append(errs, cover("/proc/sys/"+name, value+"\n"))
	}
	return errors.Join(errs...)
}

// mountDisks puts /var/lib on a real file system, since containerd cannot stack its overlays on another.
func mountDisks(folder, logs string) error {
	disk := filepath.Join(hostRoot, folder, "disk")
	if err := os.Mkdir(disk, 0o755); err != nil {
		return err
	}
	return errors.Join(bind(disk, "/var/lib"), bind(hostRoot+logs, "/var/log"))
}

func mountShared(state site.State) error {
	shared := hostRoot + state.Shared()
	if err := errors.Join(os.MkdirAll(shared, 0o700), os.MkdirAll(site.SharedStore, 0o700)); err != nil {
		return err
	}
	return bind(shared, site.SharedStore)
}

func mountPrograms(state site.State, spec site.Spec) error {
	sources := map[string]string{
		"/usr/local/libexec/labd":    state.Labd(),
		"/usr/local/libexec/kubeadm": spec.Programs["kubeadm"],
		"/usr/local/libexec/product": spec.ProductDir,
		"/usr/local/libexec/criu":    spec.CRIUDir,
		"/sbin/mount.nfs":            spec.Programs["nfsmount"],
		imagesPath:                   state.Images(),
	}
	for _, name := range []string{"kubelet", "containerd", "containerd-shim-runc-v2", "ctr"} {
		sources["/usr/local/bin/"+name] = spec.Programs[name]
	}
	if _, err := os.Stat(hostRoot + spec.DockerDir); err == nil {
		sources["/usr/local/libexec/docker"] = spec.DockerDir
	}
	// The host's own additions, such as another runc, are no part of the image.
	if err := mount("tmpfs", "/usr/local", 0, "mode=755"); err != nil {
		return err
	}
	for target, source := range sources {
		if err := createMountPoint(hostRoot+source, target); err != nil {
			return err
		}
		if err := errors.Join(bind(hostRoot+source, target), makeReadOnly(target)); err != nil {
			return err
		}
	}
	return os.MkdirAll("/usr/local/share/ca-certificates", 0o755)
}

func createMountPoint(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		return os.MkdirAll(target, 0o755)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, nil, 0o644))
}

// cover hides a kernel file under a plain one.
func cover(path, content string) error {
	plain := "/run/" + filepath.Base(path)
	if err := os.WriteFile(plain, []byte(content), 0o644); err != nil {
		return err
	}
	return bind(plain, path)
}

func mount(kind, target string, flags uintptr, options string) error {
	if err := os.MkdirAll(target, 0o755); err != nil {
		return err
	}
	return os.NewSyscallError("mount "+target, syscall.Mount(kind, target, kind, flags, options))
}

func bind(source, target string) error {
	return os.NewSyscallError("bind "+target, syscall.Mount(source, target, "", syscall.MS_BIND, ""))
}

func makeReadOnly(target string) error {
	flags := uintptr(syscall.MS_BIND | syscall.MS_REMOUNT | syscall.MS_RDONLY)
	return os.NewSyscallError("remount "+target, syscall.Mount("", target, "", flags, ""))
}
