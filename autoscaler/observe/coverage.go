package observe

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
)

// Coverage finds the policies that size, place or move a pod. It goes by the pod's label or owner, so that it works
// for a pod that does not exist yet, and for targets with no scale subresource.
type Coverage struct {
	policies map[owner][]*v1alpha1.ElasticPolicy
	// latest holds each pod's newest Migration, by the pod's UID or, until that is known, its namespace and name.
	latest map[string]*v1alpha1.Migration
}

type owner struct{ namespace, kind, name string }

// CoverageIn reads the cache. An empty namespace means all of them.
func CoverageIn(ctx context.Context, cache client.Reader, namespace string) (Coverage, error) {
	var policies v1alpha1.ElasticPolicyList
	var migrations v1alpha1.MigrationList
	for _, each := range []client.ObjectList{&policies, &migrations} {
		if err := cache.List(ctx, each, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
			return Coverage{}, err
		}
	}
	return newCoverage(policies.Items, migrations.Items), nil
}

func newCoverage(policies []v1alpha1.ElasticPolicy, migrations []v1alpha1.Migration) Coverage {
	c := Coverage{map[owner][]*v1alpha1.ElasticPolicy{}, map[string]*v1alpha1.Migration{}}
	for _, policy := range sortedByName(policies) {
		if target := policy.Spec.TargetRef; policy.Spec.Size != nil || policy.Spec.Placement != nil || policy.Spec.Migration != nil {
			key := owner{policy.Namespace, target.Kind, target.Name}
			c.policies[key] = append(c.policies[key], policy)
			c.policies[owner{policy.Namespace, v1alpha1.PolicyLabel, policy.Name}] = []*v1alpha1.ElasticPolicy{policy}
		}
	}
	for _, migration := range sortedByName(migrations) {
		source := cmp.Or(string(migration.Status.SourceUID), string(migration.Spec.PodUID), migration.Namespace+"/"+migration.Spec.Pod)
		c.latest[source] = later(c.latest[source], migration)
		// A move that fails can leave the pod on its old node under a new UID.
		if target := string(migration.Status.TargetUID); target != "" && migration.Status.Phase != v1alpha1.MigrationSucceeded {
			c.latest[target] = later(c.latest[target], migration)
		}
	}
	return c
}

// later prefers a Migration that has not ended.
func later(a, b *v1alpha1.Migration) *v1alpha1.Migration {
	if a == nil || b != nil && a.Status.Phase.Ended() && (!b.Status.Phase.Ended() || b.Status.Since.After(a.Status.Since.Time)) {
		return b
	}
	return a
}

// Policies gives the one that the pod's label names, or else those whose target is the pod, its controller, or that controller's.
func (c Coverage) Policies(pod *corev1.Pod) (policies []*v1alpha1.ElasticPolicy) {
	if len(c.policies) == 0 {
		return nil
	}
	add := func(kind, name string) { policies = append(policies, c.policies[owner{pod.Namespace, kind, name}]...) }
	if name := pod.Labels[v1alpha1.PolicyLabel]; name != "" {
		if add(v1alpha1.PolicyLabel, name); len(policies) > 0 {
			return policies
		}
	}
	add("Pod", cmp.Or(pod.Annotations[v1alpha1.FirstNameAnnotation], pod.Name))
	controller := metav1.GetControllerOfNoCopy(pod)
	if controller == nil {
		return policies
	}
	add(controller.Kind, controller.Name)
	// Deployments and CronJobs name what they create after themselves.
	if at := strings.LastIndex(controller.Name, "-"); at > 0 {
		switch parent, suffix := controller.Name[:at], controller.Name[at+1:]; {
		case controller.Kind == "ReplicaSet" && suffix == pod.Labels["pod-template-hash"]:
			add("Deployment", parent)
		case controller.Kind == "Job" && len(suffix) >= len("29000000") && strings.Trim(suffix, "0123456789") == "":
			add("CronJob", parent)
		}
	}
	return policies
}

// MigrationPolicy is nil unless a policy lets the pod be moved.
func (c Coverage) MigrationPolicy(pod *corev1.Pod) *v1alpha1.MigrationPolicy {
	for _, policy := range c.Policies(pod) {
		if policy.Spec.Migration != nil {
			return policy.Spec.Migration
		}
	}
	return nil
}

// Placement is nil unless a policy places the pod.
func (c Coverage) Placement(pod *corev1.Pod) *v1alpha1.Placement {
	for _, policy := range c.Policies(pod) {
		if policy.Spec.Placement != nil {
			return policy.Spec.Placement
		}
	}
	return nil
}

// SizePolicies lists the policies that size the pod. More than one is a conflict.
func (c Coverage) SizePolicies(pod *corev1.Pod) (policies []*v1alpha1.ElasticPolicy) {
	for _, policy := range c.Policies(pod) {
		if policy.Spec.Size != nil {
			policies = append(policies, policy)
		}
	}
	return policies
}

// LatestMigration is nil if the pod has had none, or they have been cleared away.
func (c Coverage) LatestMigration(namespace, name string, uid types.UID) *v1alpha1.Migration {
	if len(c.latest) == 0 {
		return nil
	}
	if byName := c.latest[namespace+"/"+name]; byName != nil && !byName.Status.Phase.Ended() {
		return byName
	}
	return c.latest[string(uid)]
}

func (c Coverage) standingOf(pod *corev1.Pod, budgets budgets, storage storage, now time.Time) plan.Standing {
	mobility := plan.MobilityOf(pod, c.MigrationPolicy(pod), c.LatestMigration(pod.Namespace, pod.Name, pod.UID), now)
	if mobility.OptedIn {
		mobility.Immobile = cmp.Or(mobility.Immobile, storage.localVolumeOf(pod))
	}
	return plan.StandingOf(pod, budgets.selecting(pod), now).With(mobility, pod)
}
