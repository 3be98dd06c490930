package observe

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/plan/fit"
)

func (p *pass) nodesAndPending() (nodes []plan.Node, pending []plan.Pod) {
	onNode := map[string][]plan.Pod{}
	// The cache lists in no fixed order, and equal snapshots should give equal plans.
	for _, pod := range sortedByName(p.pods.Items) {
		if ended(pod) {
			continue
		}
		if pod.DeletionTimestamp == nil {
			p.active[pod.Namespace] = append(p.active[pod.Namespace], pod)
		}
		volumeNodes, obstacle := p.storage.reach(pod)
		seen := plan.Pod{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID,
			Shape:    p.shapes.of(pod, p.namespaced[pod.Namespace], volumeNodes),
			Standing: p.coverage.standingOf(pod, p.budgetIndex, p.storage, p.now),
		}
		if placed(pod) {
			seen.PlacedAt = pod.CreationTimestamp.Time
		}
		for _, policy := range p.coverage.Policies(pod) {
			if pod.DeletionTimestamp == nil {
				p.covered[policy] = append(p.covered[policy], coveredPod{pod, seen})
			}
		}
		if pod.Spec.NodeName != "" {
			onNode[pod.Spec.NodeName] = append(onNode[pod.Spec.NodeName], seen)
		} else if len(pod.Spec.SchedulingGates) == 0 {
			pending = append(pending, describePending(seen, pod, obstacle))
		}
	}
	for _, node := range sortedByName(p.nodes.Items) {
		nodes = append(nodes, p.describeNode(node, onNode[node.Name]))
	}
	return nodes, pending
}

func sortedByName[T any, P interface {
	*T
	metav1.Object
}](items []T) []P {
	sorted := make([]P, len(items))
	for i := range items {
		sorted[i] = &items[i]
	}
	slices.SortFunc(sorted, func(a, b P) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	return sorted
}

func ended(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// PodCondition is the pod's condition of that type, or the zero one.
func PodCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return corev1.PodCondition{}
}

func describePending(seen plan.Pod, pod *corev1.Pod, obstacle string) plan.Pod {
	seen.Nominated, seen.Obstacle = pod.Status.NominatedNodeName, obstacle
	if len(pod.Spec.ResourceClaims) > 0 {
		seen.Obstacle = "it has a resource claim, and elasticd cannot tell which VM would satisfy that"
	}
	if scheduled := PodCondition(pod, corev1.PodScheduled); scheduled.Reason == corev1.PodReasonUnschedulable {
		seen.Refusal, seen.RefusedSince = scheduled.Message, scheduled.LastTransitionTime.Time
	} else if obstacle == "" {
		seen.Nominated = cmp.Or(seen.Nominated, pod.Annotations[v1alpha1.PlacedAnnotation])
	}
	return seen
}

func (p *pass) describeNode(node *corev1.Node, pods []plan.Pod) plan.Node {
	ready := readyCondition(node)
	seen := plan.Node{
		Name: node.Name, UID: node.UID, ProviderID: node.Spec.ProviderID, Created: node.CreationTimestamp.Time,
		Labels: node.Labels, Taints: node.Spec.Taints, Allocatable: node.Status.Allocatable,
		Ready: ready.Status, ReadySince: ready.LastTransitionTime.Time,
		Protection: plan.NodeProtection(node, p.storage.localVolumeOn(node)),
		Pods:       pods,
	}
	if node.Spec.Unschedulable {
		// A controller adds this taint too, but a moment later.
		seen.Taints = append(slices.Clip(seen.Taints), corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	seen.Cores, seen.Measured = p.Usage.Node(node.Name)
	return seen
}

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{Status: corev1.ConditionFalse, LastTransitionTime: node.CreationTimestamp}
}

// daemonShapes gives the pod that each DaemonSet would put on a new node.
func (p *pass) daemonShapes() []*fit.Shape {
	running := map[types.UID]*corev1.Pod{}
	for i := range p.pods.Items {
		if owner := metav1.GetControllerOfNoCopy(&p.pods.Items[i]); owner != nil && owner.Kind == "DaemonSet" {
			running[owner.UID] = newer(running[owner.UID], &p.pods.Items[i])
		}
	}
	var shapes []*fit.Shape
	for _, set := range sortedByName(p.daemonSets.Items) {
		pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
		pod.Namespace, pod.UID, pod.ResourceVersion = set.Namespace, set.UID, set.ResourceVersion
		// Admission may add requests and sidecars that the template does not show.
		if example := running[set.UID]; example != nil {
			pod.Spec.Containers, pod.Spec.InitContainers, pod.Spec.Overhead = example.Spec.Containers, example.Spec.InitContainers, example.Spec.Overhead
			pod.ResourceVersion += "/" + example.ResourceVersion
		} else {
			pod.Spec.Containers = withRequestsFromLimits(pod.Spec.Containers)
		}
		shapes = append(shapes, p.shapes.of(pod, p.namespaced[set.Namespace], nil))
	}
	return shapes
}

// withRequestsFromLimits applies a default that the API server gives to pods but not to templates.
func withRequestsFromLimits(containers []corev1.Container) []corev1.Container {
	containers = slices.Clone(containers)
	for i, container := range containers {
		requests := corev1.ResourceList{}
		maps.Copy(requests, container.Resources.Limits)
		maps.Copy(requests, container.Resources.Requests)
		containers[i].Resources.Requests = requests
	}
	return containers
}

func newer(a, b *corev1.Pod) *corev1.Pod {
	if a == nil || b.CreationTimestamp.After(a.CreationTimestamp.Time) {
		return b
	}
	return a
}

// budgets are the PodDisruptionBudgets of each namespace.
type budgets map[string][]budget

type budget struct {
	*policyv1.PodDisruptionBudget
	selector labels.Selector
}

func indexBudgets(items []policyv1.PodDisruptionBudget) budgets {
	index := budgets{}
	for i, item := range items {
		index[item.Namespace] = append(index[item.Namespace], budget{&items[i], fit.Selector(item.Spec.Selector)})
	}
	return index
}

func (b budgets) selecting(pod *corev1.Pod) (selected []*policyv1.PodDisruptionBudget) {
	for _, budget := range b[pod.Namespace] {
		if budget.selector.Matches(labels.Set(pod.Labels)) {
			selected = append(selected, budget.PodDisruptionBudget)
		}
	}
	return selected
}
