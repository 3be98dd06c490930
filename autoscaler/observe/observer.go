// Package observe turns the cluster's objects, the samples and the stacks into a plan.Snapshot.
package observe

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/observe/prometheus"
	"elasticd.io/elasticd/autoscaler/observe/usage"
	"elasticd.io/elasticd/autoscaler/plan"
)

// Observer makes snapshots. It never waits on the network once its cache has synced.
type Observer struct {
	Cache  client.Reader
	Usage  *usage.Store
	Scales *Scales
	// Prometheus is nil if the operator has not configured one.
	Prometheus *prometheus.Reader

	// Displaced gives the manifest of a pod that a Migration has deleted or is about to, or nil if it is not at hand yet.
	Displaced func(*v1alpha1.Migration) *corev1.Pod

	shapes    shapes
	learners  generations[learnerKey, *learner]
	kills     kills
	templates generations[string, parsedTemplate]
	wanted    atomic.Pointer[wanted]
}

// wanted is what must be read from the metrics API, for want of an agent.
type wanted struct {
	namespaces []string
	nodes      bool
}

// objects are the cache's own, and must not be changed.
type objects struct {
	pods        corev1.PodList
	nodes       corev1.NodeList
	namespaces  corev1.NamespaceList
	claims      corev1.PersistentVolumeClaimList
	volumes     corev1.PersistentVolumeList
	classes     storagev1.StorageClassList
	quotas      corev1.ResourceQuotaList
	ranges      corev1.LimitRangeList
	migrations  v1alpha1.MigrationList
	budgets     policyv1.PodDisruptionBudgetList
	daemonSets  appsv1.DaemonSetList
	hpas        autoscalingv2.HorizontalPodAutoscalerList
	policies    v1alpha1.ElasticPolicyList
	elasticJobs v1alpha1.ElasticJobList
	taskJobs    batchv1.JobList
	bindings    admissionv1.ValidatingAdmissionPolicyBindingList
}

// list fills each list from the cache without copying.
func list(ctx context.Context, cache client.Reader, lists ...client.ObjectList) error {
	var errs []error
	for _, each := range lists {
		errs = append(errs, cache.List(ctx, each, client.UnsafeDisableDeepCopy))
	}
	return errors.Join(errs...)
}

// pass is the work of one Snapshot call.
type pass struct {
	*Observer
	objects
	now        time.Time
	storage    storage
	namespaced map[string]*corev1.Namespace
	// active holds, by namespace, the pods that have not ended and are not terminating.
	active map[string][]*corev1.Pod
	wanted wanted

	budgetIndex budgets
	coverage    Coverage
	covered     map[*v1alpha1.ElasticPolicy][]coveredPod
	killed      map[*v1alpha1.ElasticPolicy][]kill
}

// Sources are the objects behind a snapshot's Workloads and Moves, in the same order. They must not be changed.
type Sources struct {
	Policies   []*v1alpha1.ElasticPolicy
	Migrations []*v1alpha1.Migration
	// Templates are those of the snapshot's Jobs.
	Templates []corev1.PodTemplateSpec
}

// Snapshot reads the cluster.
func (o *Observer) Snapshot(ctx context.Context, pools []plan.Pool, now time.Time) (plan.Snapshot, Sources, error) {
	p := &pass{
		Observer: o, now: now, active: map[string][]*corev1.Pod{},
		covered: map[*v1alpha1.ElasticPolicy][]coveredPod{}, killed: map[*v1alpha1.ElasticPolicy][]kill{},
	}
	if err := list(ctx, o.Cache, &p.pods, &p.nodes, &p.namespaces, &p.claims, &p.volumes, &p.classes,
		&p.quotas, &p.budgets, &p.daemonSets, &p.hpas, &p.policies, &p.bindings, &p.ranges, &p.migrations, &p.elasticJobs, &p.taskJobs); err != nil {
		return plan.Snapshot{}, Sources{}, err
	}
	p.storage = indexStorage(p.claims.Items, p.volumes.Items, p.classes.Items)
	p.namespaced = byName(p.namespaces.Items)
	p.budgetIndex, p.coverage = indexBudgets(p.budgets.Items), newCoverage(p.policies.Items, p.migrations.Items)
	o.shapes.startPass()
	o.learners.turn()
	for _, kill := range o.kills.take() {
		for _, policy := range p.coverage.SizePolicies(kill.pod) {
			p.killed[policy] = append(p.killed[policy], kill)
		}
	}

	snapshot := plan.Snapshot{Pools: pools}
	snapshot.Nodes, snapshot.Pending = p.nodesAndPending()
	snapshot.DaemonSets = p.daemonShapes()
	var sources Sources
	snapshot.Workloads, sources.Policies = p.workloads()
	snapshot.Moves, sources.Migrations = p.moves()
	snapshot.Jobs, sources.Templates = p.jobs()
	snapshot.Outcomes = p.outcomes(snapshot.Jobs)

	p.wanted.nodes = len(snapshot.Jobs) > 0 || slices.ContainsFunc(snapshot.Workloads, func(w plan.Workload) bool { return w.Placed }) ||
		slices.ContainsFunc(pools, func(pool plan.Pool) bool { return pool.Spec.GrowOnCPU != nil })
	o.wanted.Store(&wanted{slices.Compact(slices.Sorted(slices.Values(p.wanted.namespaces))), p.wanted.nodes})
	return snapshot, sources, nil
}

// NamespacesWithoutAgent lists the namespaces that have scaled pods on nodes with no agent.
func (o *Observer) NamespacesWithoutAgent() []string {
	if wanted := o.wanted.Load(); wanted != nil {
		return wanted.namespaces
	}
	return nil
}

// NeedsNodeUse says whether any pool grows, or any pod is placed, by the nodes' measured CPU.
func (o *Observer) NeedsNodeUse() bool {
	wanted := o.wanted.Load()
	return wanted != nil && wanted.nodes
}

// byName indexes objects by name, or by namespace/name if they have one.
func byName[T any, P interface {
	*T
	client.Object
}](items []T) map[string]P {
	index := make(map[string]P, len(items))
	for i := range items {
		item := P(&items[i])
		if item.GetNamespace() == "" {
			index[item.GetName()] = item
		} else {
			index[item.GetNamespace()+"/"+item.GetName()] = item
		}
	}
	return index
}
