package observe

import (
	"errors"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/plan/fit"
)

// A scale is read as often as the HPA does, and sooner if it disagrees with the pods that exist.
const (
	scaleMaxAge        = 15 * time.Second
	doubtedScaleMaxAge = 2 * time.Second
)

// scaled identifies a target whichever API version names it.
type scaled struct {
	namespace, name string
	kind            schema.GroupKind
}

func scaledBy(namespace, apiVersion, kind, name string) scaled {
	return scaled{namespace, name, schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()}
}

func (p *pass) workloads() (workloads []plan.Workload, policies []*v1alpha1.ElasticPolicy) {
	p.Scales.startPass()
	// scalers lists, for each target and each pod, the autoscalers that act on it.
	targetScalers, podScalers := map[scaled][]string{}, map[*corev1.Pod][]string{}
	for _, hpa := range sortedByName(p.hpas.Items) {
		ref := hpa.Spec.ScaleTargetRef
		target := scaledBy(hpa.Namespace, ref.APIVersion, ref.Kind, ref.Name)
		targetScalers[target] = append(targetScalers[target], "HorizontalPodAutoscaler "+hpa.Name)
	}
	var podsOf [][]*corev1.Pod
	for _, policy := range sortedByName(p.policies.Items) {
		workload, pods := p.workload(policy)
		workloads, policies, podsOf = append(workloads, workload), append(policies, policy), append(podsOf, pods)
		if policy.Spec.Replicas != nil {
			targetScalers[targetOf(policy)] = append(targetScalers[targetOf(policy)], scalerName(policy))
			for _, pod := range pods {
				podScalers[pod] = append(podScalers[pod], scalerName(policy))
			}
		}
	}
	for i, policy := range policies {
		rivals := slices.Clone(targetScalers[targetOf(policy)])
		for _, pod := range podsOf[i] {
			if len(podScalers[pod]) > 1 {
				rivals = append(rivals, podScalers[pod]...)
			}
		}
		if at := slices.IndexFunc(rivals, func(name string) bool { return name != scalerName(policy) }); at >= 0 && policy.Spec.Replicas != nil {
			workloads[i].Problem = plan.Because("Conflict", "%s scales the same pods; delete one of the two", rivals[at])
		}
	}
	return workloads, policies
}

func targetOf(policy *v1alpha1.ElasticPolicy) scaled {
	ref := policy.Spec.TargetRef
	return scaledBy(policy.Namespace, ref.APIVersion, ref.Kind, ref.Name)
}

func scalerName(policy *v1alpha1.ElasticPolicy) string { return "ElasticPolicy " + policy.Name }

func (p *pass) workload(policy *v1alpha1.ElasticPolicy) (plan.Workload, []*corev1.Pod) {
	w := plan.Workload{UID: policy.UID, Generation: policy.Generation, Namespace: policy.Namespace, Target: policy.Spec.TargetRef}
	switch spec := policy.Spec; {
	case spec.Replicas == nil && spec.Size == nil && spec.Placement == nil && spec.Migration == nil:
		w.Problem = plan.Because("NothingToDo", "the policy has no replicas, size, placement or migration section; an empty one, such as `size: {}`, takes the defaults")
	case !p.enforced(v1alpha1.AuthorPolicy):
		w.Problem = plan.Because("AuthorsUnchecked", "the admission policy %s is not in force; run elasticctl install", v1alpha1.AuthorPolicy)
	case spec.Size != nil:
		w.Sizing, w.Problem = p.sizing(policy)
	}
	if w.Problem != nil {
		return w, nil
	}
	w.Placed = policy.Spec.Placement != nil
	for _, pod := range p.covered[policy] {
		if w.Placed && !placed(pod.Pod) && pod.CreationTimestamp.After(policy.CreationTimestamp.Time) {
			w.Unplaced++
		}
	}
	if policy.Spec.Replicas == nil {
		w.Unscaled, w.Current = true, int32(len(p.covered[policy]))
		return w, nil
	}
	return p.withReplicas(w, policy)
}

func (p *pass) withReplicas(w plan.Workload, policy *v1alpha1.ElasticPolicy) (plan.Workload, []*corev1.Pod) {
	w.Spec = *policy.Spec.Replicas
	target := Target{policy.Namespace, policy.Spec.TargetRef}
	scale, err := p.Scales.latest(target)
	var pods []*corev1.Pod
	if err == nil {
		pods, err = p.selected(policy.Namespace, scale.Status.Selector)
	}
	if err != nil || len(pods) != int(scale.Spec.Replicas) {
		p.Scales.refresh(target, doubtedScaleMaxAge)
	} else {
		p.Scales.refresh(target, scaleMaxAge)
	}
	if err != nil {
		w.Problem = targetProblem(target, err)
		return w, nil
	}

	w.Current = scale.Spec.Replicas
	use := p.useOf(pods)
	w.Metrics = p.metrics(policy, pods, use)
	var newest *corev1.Pod
	for i, pod := range pods {
		w.Replicas = append(w.Replicas, replicaOf(pod, resourceSample(pod, use[i], corev1.ResourceCPU, "")))
		newest = newer(newest, pod)
	}
	if newest != nil {
		w.NextPod = p.siblingOf(newest)
		w.Quota, w.QuotaRoom = tightestQuota(p.quotas.Items, newest)
	}
	return w, pods
}

// enforced says whether an admission policy is in force.
func (p *pass) enforced(policy string) bool {
	return slices.ContainsFunc(p.bindings.Items, func(binding admissionv1.ValidatingAdmissionPolicyBinding) bool {
		return binding.Spec.PolicyName == policy && slices.Contains(binding.Spec.ValidationActions, admissionv1.Deny)
	})
}

func targetProblem(target Target, err error) *plan.Cause {
	switch {
	case errors.Is(err, errNotReadYet):
		return plan.Because(plan.Starting, "reading the scale of %s", target.TargetRef)
	case apierrors.IsNotFound(err):
		return plan.Because("TargetNotFound", "%s %q does not exist in this namespace, or has no scale subresource; check spec.targetRef",
			target.GroupVersionResource().GroupResource(), target.Name)
	}
	return plan.Because("TargetUnreadable", "reading the scale of %s: %v", target.TargetRef, err)
}

// selected lists the target's active pods. A target that publishes no selector has none that can be measured.
func (p *pass) selected(namespace, selectorText string) (pods []*corev1.Pod, err error) {
	selector, err := labels.Parse(selectorText)
	if err != nil || selector.Empty() {
		return nil, err
	}
	for _, pod := range p.active[namespace] {
		if selector.Matches(labels.Set(pod.Labels)) {
			pods = append(pods, pod)
		}
	}
	return pods, nil
}

func replicaOf(pod *corev1.Pod, cpu plan.Sample) plan.Replica {
	ready := PodCondition(pod, corev1.PodReady)
	replica := plan.Replica{
		Name: pod.Name, Node: pod.Spec.NodeName, CPU: cpu,
		Ready: ready.Status == corev1.ConditionTrue, ReadySince: ready.LastTransitionTime.Time,
	}
	if pod.Status.Phase != corev1.PodPending && pod.Status.StartTime != nil {
		replica.Started = pod.Status.StartTime.Time
	}
	return replica
}

// siblingOf is the shape of the next pod from the same template, or nil if that cannot be told.
func (p *pass) siblingOf(pod *corev1.Pod) *fit.Shape {
	volumeNodes, obstacle := p.storage.reach(pod)
	owner := metav1.GetControllerOfNoCopy(pod)
	// Each pod of a StatefulSet has volumes of its own, which may be in another zone.
	ownVolumes := len(volumeNodes) > 0 && (owner == nil || owner.Kind != "ReplicaSet")
	if ownVolumes || obstacle != "" || len(pod.Spec.ResourceClaims)+len(pod.Spec.SchedulingGates) > 0 ||
		plan.StandingOf(pod, nil, p.now).Role != plan.Movable {
		return nil
	}
	return p.shapes.of(pod, p.namespaced[pod.Namespace], volumeNodes)
}
