// Package guest is a server's operating system: a kubeadm worker image with stand-ins for systemd and cloud-init.
package guest

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"elasticd.io/elasticd/e2e/lab/internal/cgroup"
	"elasticd.io/elasticd/e2e/lab/internal/control"
	"elasticd.io/elasticd/e2e/lab/internal/network"
	"elasticd.io/elasticd/e2e/lab/internal/process"
	"elasticd.io/elasticd/e2e/lab/internal/render"
	"elasticd.io/elasticd/e2e/lab/internal/site"
)

// image holds the files that a server has on top of the host's.
//
//go:embed image
var image embed.FS

// Run boots the server with that ID in the namespaces made for it. It returns only if that fails.
func Run(ctx context.Context, state site.State, id string) error {
	if os.Getppid() != 1 {
		return errors.New("not in a server's namespaces")
	}
	spec, err := state.Spec()
	if err != nil {
		return err
	}
	var server control.Server
	if err := state.Load(site.ServerRecord(id), &server); err != nil {
		return err
	}
	address, err := netip.ParseAddr(server.IP)
	if err != nil {
		return err
	}

	if err := mountFileSystems(state, spec, server); err != nil {
		return err
	}
	if err := createCgroups(server.MilliCPU); err != nil {
		return fmt.Errorf("create cgroups: %w", err)
	}
	if err := errors.Join(syscall.Sethostname([]byte(server.Hostname)), network.ConfigureServer(address)); err != nil {
		return err
	}
	if err := writeImage(server, address); err != nil {
		return err
	}

	services := newServiceManager()
	if err := startRuntime(ctx, services); err != nil {
		return err
	}
	listener, err := net.Listen("unix", serviceSocket)
	if err != nil {
		return err
	}
	go func() {
		// As under cloud-init, a server whose user_data fails stays up.
		slog.Info("ran user_data", "error", runUserData(server.UserData))
	}()
	return http.Serve(listener, services)
}

// createCgroups puts the quota on pods alone, so that a full node does not starve its kubelet.
func createCgroups(milliCPU int64) error {
	root, err := cgroup.Mount()
	if err != nil {
		return err
	}
	system, pods := root.Child("system"), root.Child("kubepods")
	return errors.Join(
		system.Create(),
		system.Add(os.Getppid()),
		system.Add(os.Getpid()),
		root.Delegate(),
		pods.Create(),
		pods.LimitCPU(milliCPU),
		// The kubelet and containerd pass mounts to each other's children.
		syscall.Mount("", "/", "", syscall.MS_SHARED|syscall.MS_REC, ""),
	)
}

func writeImage(server control.Server, address netip.Addr) error {
	// A host that is a node itself must not lend its configuration or identity.
	for _, folder := range []string{"/etc/kubernetes", "/etc/containerd", "/etc/cni", "/etc/docker"} {
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
	}
	if err := os.MkdirAll("/etc/kubernetes/manifests", 0o755); err != nil {
		return err
	}
	err := render.Tree("/", image, "image", map[string]any{
		"Server":       server,
		"PodCIDR":      network.PodCIDR(address),
		"SandboxImage": site.SandboxImage,
		// The kubelet counts the host's CPUs, so all but the flavor's share is reserved.
		"ReservedMilliCPU": max(0, int64(runtime.NumCPU())*1000-server.MilliCPU),
	})
	if err != nil || server.HasAgent {
		return err
	}
	return errors.Join(os.Remove(serviceScript("elasticd-agent")), os.Remove("/usr/local/bin/elasticd-agent"))
}

func startRuntime(ctx context.Context, services *serviceManager) error {
	containerd, err := services.start("containerd")
	if err != nil {
		return err
	}
	if err := containerd.AwaitListener(ctx, "unix", "/run/containerd/containerd.sock"); err != nil {
		return err
	}
	return process.Run("/var/log", "images", exec.Command("ctr", "--namespace=k8s.io", "images", "import", "--local", imagesPath))
}
