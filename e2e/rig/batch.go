package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/e2e/lab"
)

// Example is a shipped ElasticJob, made ready for a namespace whose pool has the same name.
type Example struct {
	*v1alpha1.ElasticJob
	Pod corev1.PodTemplateSpec
	// Data is where the caller sees the claim's files.
	Data string

	rig *Rig
}

// PrepareExample makes the claim and an empty pool of large VMs, which load the image of `make package` as they boot.
func (r *Rig) PrepareExample(ctx context.Context, name, namespace string, mostVMs int) (*Example, error) {
	e := &Example{Data: filepath.Join(r.SharedStoreDir(), namespace), rig: r}
	text, err := os.ReadFile(filepath.Join(r.Checkout, "manifests", "examples", "jobs", name+".yaml"))
	if err != nil {
		return nil, err
	}
	if err := yaml.UnmarshalStrict(text, &e.ElasticJob); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(e.Spec.Template.Raw, &e.Pod); err != nil {
		return nil, err
	}
	team := PodSpec(namespace, 0)
	e.Namespace, e.Pod.Spec.NodeSelector, e.Pod.Spec.Tolerations = namespace, team.NodeSelector, team.Tolerations

	image, err := os.ReadFile(filepath.Join(r.Checkout, "dist", e.Pod.Spec.Containers[0].Name+".tar"))
	if err != nil {
		return nil, fmt.Errorf("%w; run `make package`", err)
	}
	inServers := lab.SharedStore + "/" + namespace
	size, shared := corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("10Gi")}, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	return e, errors.Join(
		os.MkdirAll(e.Data, 0o777), os.Chmod(e.Data, 0o777), os.WriteFile(e.Data+".tar", image, 0o644),
		os.WriteFile(e.Data+".sh", []byte("#!/bin/sh\nctr --namespace=k8s.io images import "+inServers+".tar\n"), 0o644),
		r.Cluster.Create(ctx, &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: namespace}, Spec: corev1.PersistentVolumeSpec{
			AccessModes: shared, Capacity: size, ClaimRef: &corev1.ObjectReference{Namespace: namespace, Name: "data"},
			PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: inServers}},
		}}),
		r.Cluster.Create(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "data"}, Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: shared, Resources: corev1.VolumeResourceRequirements{Requests: size}, VolumeName: namespace,
		}}),
		r.CreatePool(ctx, Pool{Name: namespace, Flavor: lab.Large, Max: mostVMs, ShrinkAfter: ReplayShrinkAfter, Flags: []string{
			"--cloud-init", e.Data + ".sh", "--checkpoint-store", lab.SharedStore,
		}}),
	)
}

// Run submits the job with elasticctl, and waits for its end.
func (e *Example) Run(ctx context.Context) (err error) {
	if e.Spec.Template.Raw, err = json.Marshal(e.Pod); err != nil {
		return err
	}
	text, err := yaml.Marshal(e.ElasticJob)
	if err != nil {
		return err
	}
	if err := os.WriteFile(e.Data+".yaml", text, 0o600); err != nil {
		return err
	}
	_, err = e.rig.Ctl(ctx, "job", "submit", "--wait", e.Data+".yaml")
	return err
}

// CheckOutput fails unless the job's output is what one process on this machine makes of the same inputs.
func (e *Example) CheckOutput(ctx context.Context) error {
	container, out := e.Pod.Spec.Containers[0], e.Spec.After.Args[1]
	alone := filepath.Join(filepath.Dir(out), "alone"+filepath.Ext(out))
	args := slices.DeleteFunc(slices.Clone(container.Args), func(arg string) bool { return strings.HasPrefix(arg, "--shard") || strings.HasPrefix(arg, "--out") })
	command := exec.CommandContext(ctx, filepath.Join(e.rig.Checkout, "bin", container.Name), append(args, "--out", alone)...)
	command.Dir = e.Data
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", command, err, output)
	}
	got, errGot := os.ReadFile(filepath.Join(e.Data, out))
	want, errWant := os.ReadFile(filepath.Join(e.Data, alone))
	if err := errors.Join(errGot, errWant); err != nil || bytes.Equal(got, want) {
		return err
	}
	return fmt.Errorf("%s differs from one machine's", out)
}

// AwaitEmptyPool waits until the pool has given up all its VMs.
func (e *Example) AwaitEmptyPool(ctx context.Context) error {
	return Await(ctx, func() error {
		var pool v1alpha1.NodePool
		if err := e.rig.Cluster.Get(ctx, client.ObjectKey{Name: e.Namespace}, &pool); err != nil || pool.Status.Servers+int32(len(pool.Status.Removals)) == 0 {
			return err
		}
		return fmt.Errorf("pool %s has %d VMs: %v", pool.Name, pool.Status.Servers, pool.Status.Holds)
	})
}

// Service opens one of the cloud's APIs as the tenant.
func (r *Rig) Service(ctx context.Context, open func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)) (*gophercloud.ServiceClient, error) {
	login, endpoint, _, err := clouds.Parse(clouds.WithCloudName(lab.TenantCloud), clouds.WithLocations(r.CloudsYAML))
	if err != nil {
		return nil, err
	}
	provider, err := config.NewProviderClient(ctx, login)
	if err != nil {
		return nil, err
	}
	return open(provider, endpoint)
}
