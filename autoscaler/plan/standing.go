package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/heat"
)

// Users already mark their pods for Cluster Autoscaler and Karpenter, so those marks count here.
const (
	safeToEvict        = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	safeToEvictVolumes = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
	doNotDisrupt       = "karpenter.sh/do-not-disrupt"
	scaleDownDisabled  = "cluster-autoscaler.kubernetes.io/scale-down-disabled"

	lowestPriorityServed = -10
	systemPodProtection  = time.Hour
	// A pod due to be gone within this time is not worth a VM, which would take longer to boot.
	leavingSoon = time.Minute
)

// Role is what becomes of a pod when its node goes.
type Role int

// The roles.
const (
	// Movable pods are evicted, and need room elsewhere.
	Movable Role = iota
	// Resident pods, those of DaemonSets and static ones, go with their node.
	Resident
	// Expendable pods are evicted, and neither need room nor hold any.
	Expendable
	// Leaving pods are shutting down, and their room is as good as free.
	Leaving
	// Lingering pods are shutting down slowly, and still hold their room.
	Lingering
)

// Standing is what a pod allows to be done to its node.
type Standing struct {
	Role Role
	// Protection says why the pod must not be evicted.
	Protection string
	// Budget names the pod's PodDisruptionBudget, and SpentBudget does too if that allows no eviction just now.
	Budget, SpentBudget string
	// Live is true of a pod that leaves its node by a Migration, and is never evicted.
	Live bool
	Mobility

	overBudgeted bool
}

// StandingOf applies the eviction rules to a pod, given the budgets that select it. The planner
// and the drain both call it, so that they cannot disagree.
func StandingOf(pod *corev1.Pod, budgets []*policyv1.PodDisruptionBudget, now time.Time) Standing {
	standing := Standing{Role: roleOf(pod, now)}
	if standing.Role == Leaving || standing.Role == Lingering {
		return standing
	}
	standing.Protection = markedProtection(pod, now)
	if standing.Role == Resident {
		return standing
	}
	standing.overBudgeted = len(budgets) > 1
	switch {
	case standing.Protection != "":
	case len(budgets) > 1:
		standing.Protection = "is under two PodDisruptionBudgets, so Kubernetes will not evict it"
	case len(pod.Spec.ResourceClaims) > 0 && standing.Role == Movable:
		standing.Protection = "has a resource claim, which elasticd cannot find another place for"
	case pod.Annotations[safeToEvict] == "true":
	case controllerOf(pod) == "batch/v1 Job":
		standing.Protection = "belongs to a running Job"
	case standing.Role == Movable:
		standing.Protection = impliedProtection(pod, len(budgets) > 0, now)
	}
	for _, budget := range budgets {
		if standing.Budget = budget.Name; !allowsEviction(budget, pod) {
			standing.SpentBudget = budget.Name
		}
	}
	return standing
}

// allowsEviction follows the Eviction API, which charges no budget for some unready pods.
func allowsEviction(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	unready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionFalse
	})
	always := ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, policyv1.IfHealthyBudget) == policyv1.AlwaysAllow
	healthy := budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
	return budget.Status.DisruptionsAllowed > 0 || unready && (always || healthy)
}

func roleOf(pod *corev1.Pod, now time.Time) Role {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	switch deadline := pod.DeletionTimestamp; {
	case static || controllerOf(pod) == "apps/v1 DaemonSet":
		return Resident
	case deadline != nil && deadline.Sub(now).Abs() <= leavingSoon:
		return Leaving
	case deadline != nil:
		return Lingering
	case corev1helpers.PodPriority(pod) < lowestPriorityServed:
		return Expendable
	}
	return Movable
}

func controllerOf(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.APIVersion + " " + owner.Kind
	}
	return ""
}

func markedProtection(pod *corev1.Pod, now time.Time) string {
	// A misspelt mark protects: its author can hardly have meant the opposite.
	if mark, ok := pod.Annotations[safeToEvict]; ok && mark != "true" {
		return "is marked " + safeToEvict + "=" + abridged(mark)
	}
	mark, ok := pod.Annotations[doNotDisrupt]
	if !ok || mark == "false" {
		return ""
	}
	if lasts, err := time.ParseDuration(mark); err == nil && pod.Status.StartTime != nil && now.Sub(pod.Status.StartTime.Time) > lasts {
		return ""
	}
	return "is marked " + doNotDisrupt + "=" + abridged(mark)
}

func abridged(text string) string { return fmt.Sprintf("%.32q", text) }

func impliedProtection(pod *corev1.Pod, hasBudget bool, now time.Time) string {
	switch controllerOf(pod) {
	case "apps/v1 ReplicaSet", "apps/v1 StatefulSet", "v1 ReplicationController":
	case "":
		return "has no controller to replace it"
	default:
		return "has a controller that may not replace it"
	}
	waived := strings.Split(strings.ReplaceAll(pod.Annotations[safeToEvictVolumes], " ", ""), ",")
	for _, volume := range pod.Spec.Volumes {
		onDisk := volume.EmptyDir != nil && volume.EmptyDir.Medium != corev1.StorageMediumMemory
		if (onDisk || volume.HostPath != nil || volume.Ephemeral != nil) && !slices.Contains(waived, volume.Name) {
			return "would lose the data in its volume " + volume.Name
		}
	}
	if pod.Namespace == metav1.NamespaceSystem && !hasBudget && now.Sub(pod.CreationTimestamp.Time) < systemPodProtection {
		return "is a new kube-system pod with no PodDisruptionBudget"
	}
	return ""
}

// ServerProtection says why a server must stay whatever its node is.
func ServerProtection(spec v1alpha1.NodePoolSpec, member heat.Member) string {
	if member.DataVolume == "" || spec.Shrink.DiscardVolumes {
		return ""
	}
	return "its data volume " + member.DataVolume + " would be deleted with it; spec.shrink.discardVolumes allows that"
}

// NodeProtection says why a node must stay whatever its pods are, given the bound volume that only it can reach, if any.
func NodeProtection(node *corev1.Node, localVolume string) string {
	switch {
	case strings.EqualFold(node.Annotations[scaleDownDisabled], "true"):
		return "it is marked " + scaleDownDisabled
	case localVolume != "":
		return "it holds the bound local volume " + localVolume
	}
	return ""
}
