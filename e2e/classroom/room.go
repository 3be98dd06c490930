// Package classroom deploys the walkability service in a lab, from the shipped manifests and image,
// and has a class use it while parts of it are killed.
package classroom

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/e2e/lab"
	"elasticd.io/elasticd/e2e/rig"
)

const (
	// Namespace is that of the manifests.
	Namespace = "walkability"

	serviceAddress = lab.BridgeIP + ":8080"
	workerPool     = "workers"
	// With serve's VM, this many have quotas of 1.8 cores, so each is real capacity on a machine of two.
	workerVMs   = 4
	shrinkAfter = 5 * time.Second
	imageUser   = 65532
)

// Room is a lab with Prometheus, elasticd, one large VM for serve and a pool of small ones for workers.
type Room struct {
	*rig.Rig
	// Serve and Workers name the two Deployments.
	Serve, Workers *appsv1.Deployment

	serviceOnce sync.Once
}

// Open starts the daemon and makes the pools. It needs ShareImage.
func Open(ctx context.Context, l *lab.Lab) (*Room, error) {
	r, err := rig.Install(ctx, l)
	if err != nil {
		return nil, err
	}
	prometheus, err := l.StartPrometheus(ctx, lab.ScrapeTarget{Address: serviceAddress, Labels: map[string]string{"namespace": Namespace}})
	if err != nil {
		return nil, err
	}
	r.Settings["prometheus"] = map[string]string{"url": prometheus.URL}
	if err := r.StartDaemon(ctx); err != nil {
		return nil, err
	}
	room := &Room{Rig: r, Serve: deployment("serve"), Workers: deployment("worker")}
	return room, errors.Join(room.createPool(ctx, "serve", lab.Large, 1), room.createPool(ctx, workerPool, lab.Small, workerVMs))
}

func deployment(name string) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name},
		Spec:       appsv1.DeploymentSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "walkability-" + name}}},
	}
}

// createPool leaves out the rig's taint, which the manifests do not tolerate. Each VM loads the image before it joins.
func (r *Room) createPool(ctx context.Context, name string, flavor lab.Flavor, most int) error {
	script, err := r.bootScript(name, "ctr --namespace=k8s.io images import "+sharedImage)
	if err != nil {
		return err
	}
	if _, err := r.Ctl(ctx, "pool", "create", name, "--min", "1", "--max", strconv.Itoa(most),
		"--flavor", flavor.Name, "--image", lab.NodeImage, "--network", lab.Network, "--cloud-init", script); err != nil {
		return err
	}
	return r.EditPool(ctx, name, func(spec *v1alpha1.NodePoolSpec) {
		spec.Node.Allocatable = corev1.ResourceList{corev1.ResourceCPU: rig.Millicores(flavor.MilliCPU)}
		spec.Shrink.After = rig.Duration(shrinkAfter)
	})
}

// bootScript returns a value for --cloud-init.
func (r *Room) bootScript(pool, commands string) (string, error) {
	path := filepath.Join(r.SharedStoreDir(), pool+".sh")
	return path, os.WriteFile(path, []byte("#!/bin/sh\n"+commands+"\n"), 0o644)
}

// Deploy applies the manifests, with an empty queue, and waits for serve and one worker. It needs ShareTown.
func (r *Room) Deploy(ctx context.Context) error {
	queue := onHost(r.Lab, lab.SharedStore+"/queue")
	// Kubernetes does not apply fsGroup to a host's folder.
	if err := errors.Join(os.RemoveAll(queue), os.Mkdir(queue, 0o700), os.Chown(queue, imageUser, imageUser)); err != nil {
		return err
	}
	// Serve goes first, or a worker could take the only VM that it fits.
	if err := r.kustomize(ctx, "apply", "--selector", "app!=walkability-worker"); err != nil {
		return err
	}
	var err error
	r.serviceOnce.Do(func() { err = startService(ctx, r.Cluster) })
	if err != nil {
		return err
	}
	if _, err := r.AwaitServing(ctx, r.Serve, 1); err != nil {
		return err
	}
	if err := r.kustomize(ctx, "apply"); err != nil {
		return err
	}
	_, err = r.AwaitServing(ctx, r.Workers, 1)
	return err
}

// Remove undoes Deploy.
func (r *Room) Remove(ctx context.Context) error {
	return r.kustomize(ctx, "delete", "--ignore-not-found")
}

func (r *Room) kustomize(ctx context.Context, args ...string) error {
	return run(exec.CommandContext(ctx, r.Binary("kubectl"), append(args,
		"--kustomize", filepath.Join(r.Checkout, "e2e", "classroom", "overlay"),
		"--kubeconfig", r.Kubeconfig, "--cache-dir", filepath.Join(filepath.Dir(r.Kubeconfig), "kubectl-cache"))...))
}

// AwaitPolicy waits until elasticd has read the backlog.
func (r *Room) AwaitPolicy(ctx context.Context) error {
	return rig.Await(ctx, func() error {
		var policy v1alpha1.ElasticPolicy
		if err := r.Cluster.Get(ctx, client.ObjectKeyFromObject(r.Workers), &policy); err != nil {
			return err
		}
		if conditions := policy.Status.Conditions; !meta.IsStatusConditionTrue(conditions, "Ready") || !meta.IsStatusConditionFalse(conditions, "Degraded") {
			return fmt.Errorf("the policy is not healthy: %v", conditions)
		}
		return nil
	})
}
