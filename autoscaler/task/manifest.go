// Package task turns an ElasticJob's tasks into Jobs, and reads them back. A task is one attempt at a partition or
// a step. Each is a Job of its own, since an Indexed Job cannot run two copies of an index.
package task

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"elasticd.io/elasticd/api/v1alpha1"
)

// Template gives the pod that all of a job's tasks are made from. It runs only in the pools, if any are given.
func Template(job *v1alpha1.ElasticJob, pools []string) (template corev1.PodTemplateSpec, err error) {
	if err := yaml.UnmarshalStrict(job.Spec.Template.Raw, &template); err != nil {
		return template, fmt.Errorf("spec.template is not a pod template: %w", cmp.Or(errors.Unwrap(errors.Unwrap(err)), err))
	}
	switch spec := template.Spec; {
	case len(spec.Containers) == 0:
		return template, errors.New("spec.template.spec.containers is empty")
	case spec.NodeName != "":
		return template, errors.New("spec.template.spec.nodeName would bypass the queue: use a nodeSelector")
	case spec.RestartPolicy != "" && spec.RestartPolicy != corev1.RestartPolicyNever:
		return template, errors.New("spec.template.spec.restartPolicy must be Never: spec.retries runs a failed task again")
	}
	template.Spec.RestartPolicy = corev1.RestartPolicyNever
	metav1.SetMetaDataLabel(&template.ObjectMeta, v1alpha1.JobLabel, job.Name)
	if policy := Policy(job); policy != nil {
		template.Labels[v1alpha1.PolicyLabel] = policy.Name
	}
	for i := range template.Spec.Containers {
		resources := &template.Spec.Containers[i].Resources
		requests := corev1.ResourceList{}
		maps.Copy(requests, resources.Limits)
		maps.Copy(requests, resources.Requests)
		// With no request, a node would seem to have room for any number.
		if resources.Requests = requests; i == 0 && requests.Cpu().IsZero() {
			requests[corev1.ResourceCPU] = resource.MustParse("1")
		}
	}
	if len(pools) > 0 {
		Require(&template.Spec, corev1.NodeSelectorRequirement{Key: v1alpha1.PoolLabel, Operator: corev1.NodeSelectorOpIn, Values: pools})
	}
	return template, nil
}

func stem(job *v1alpha1.ElasticJob) string { return fmt.Sprintf("%s-%.5s", job.Name, job.UID) }

func ownedBy(job *v1alpha1.ElasticJob, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: job.Namespace, Name: name, Labels: map[string]string{v1alpha1.JobLabel: job.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ElasticJob", Name: job.Name, UID: job.UID, Controller: new(true)}},
	}
}

// Policy is the one that sizes and moves the job's pods, or nil if it asks for neither.
func Policy(job *v1alpha1.ElasticJob) *v1alpha1.ElasticPolicy {
	if job.Spec.Size == nil && job.Spec.Migration == nil {
		return nil
	}
	return &v1alpha1.ElasticPolicy{ObjectMeta: ownedBy(job, stem(job)), Spec: v1alpha1.ElasticPolicySpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ElasticJob", Name: job.Name},
		Size:      job.Spec.Size.DeepCopy(), Migration: job.Spec.Migration.DeepCopy(),
	}}
}

// Manifest is the Job of one task. Its name follows from the task, so creating it twice does no harm.
func Manifest(job *v1alpha1.ElasticJob, template corev1.PodTemplateSpec, id ID, node string, now time.Time) *batchv1.Job {
	template = *template.DeepCopy()
	environment := []corev1.EnvVar{{Name: "ELASTICD_PARTITIONS", Value: strconv.Itoa(int(job.Status.Partitions))}}
	if step := map[Partition]*v1alpha1.Step{Before: job.Spec.Before, After: job.Spec.After}[id.Partition]; step != nil {
		first := &template.Spec.Containers[0]
		if first.Image, first.Args = cmp.Or(step.Image, first.Image), step.Args; step.Command != nil || step.Image != "" {
			first.Command = step.Command
		}
		// A step is not like the partitions, so it must not get their size.
		if job.Spec.Size != nil {
			delete(template.Labels, v1alpha1.PolicyLabel)
		}
	} else {
		environment = append(environment, corev1.EnvVar{Name: "ELASTICD_PARTITION", Value: id.Partition.String()},
			corev1.EnvVar{Name: "ELASTICD_SHARD", Value: fmt.Sprint(id.Partition, "/", job.Status.Partitions)})
	}
	for _, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
		for i := range containers {
			containers[i].Env = slices.Concat(environment, containers[i].Env)
		}
	}
	Prefer(&template.ObjectMeta, &template.Spec, node)
	manifest := &batchv1.Job{ObjectMeta: ownedBy(job, stem(job)+"-"+id.String()), Spec: batchv1.JobSpec{Template: template, BackoffLimit: new(int32(0))}}
	Record{ID: id, Node: node, Created: now}.WriteTo(manifest)
	return manifest
}
