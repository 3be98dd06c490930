package plan

import (
	"cmp"
	"slices"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
)

const awaitingVM, noRoom = "AwaitingVM", "NoRoom"

// relocate gives a pod its size on another node: live if it may be moved, or else by eviction. It
// says why the pod stays for now, or is nil.
func (p *nodePlanner) relocate(r *resizing, w Workload, plan *SizePlan, why string) *Cause {
	action, obstacle := v1alpha1.Migrate, r.obstacleToMove()
	if obstacle != "" {
		refusal := p.obstacleToEviction(r, w)
		if refusal != "" {
			return Because("CannotRelocate", "it is neither moved (it %s) nor evicted (%s)", obstacle, refusal)
		}
		action = v1alpha1.Evict
	}
	if r.SpentBudget != "" {
		return Because("BudgetSpent", "PodDisruptionBudget %s allows no disruption", r.SpentBudget)
	}
	disturbs := func(resize Resize) bool { return resize.Decision.Action != v1alpha1.Resize }
	if slices.ContainsFunc(plan.Resizes, disturbs) || slices.ContainsFunc(w.Sizing.Pods, func(pod SizedPod) bool { return pod.Moving }) {
		return Because("Waiting", "another pod goes first")
	}

	needs := r.Shape.Needs
	needs.Requests = needs.Requests.With(r.wanted.plus(r.overhead(), 1).list())
	if action == v1alpha1.Migrate {
		needs.Avoid = []string{r.Node}
	}
	home, stays := p.homeOrVM(fit.NewShape(needs), r.node, r.Shape, "pod "+r.Namespace+"/"+r.Name+" at its new size")
	if home != nil {
		cause := Because("Outgrown", "%s in a new pod, since %s", r.change(r.wanted), why)
		plan.Resizes = append(plan.Resizes, Resize{r.Pod, Changes(r.Containers, r.sized), cause.Decide(action, r.subject())})
	}
	return stays
}

func (r *resizing) obstacleToMove() string {
	switch {
	case !r.OptedIn:
		return "is under no policy with a migration section"
	case r.node == nil:
		return "has not started"
	}
	return cmp.Or(r.Immobile, r.Pinned)
}

// obstacleToEviction is empty only if a restart loses nothing, and the replacement will have its size.
func (p *nodePlanner) obstacleToEviction(r *resizing, w Workload) string {
	others := slices.DeleteFunc(slices.Clone(w.Sizing.Pods), func(pod SizedPod) bool { return pod.UID == r.UID })
	switch {
	case r.Protection != "" || r.OptedIn && r.Live || !r.Replaceable:
		return "a restart could lose its work"
	case !r.stuck() && !slices.ContainsFunc(others, func(pod SizedPod) bool { return pod.Ready }):
		return "no other replica is ready"
	case slices.ContainsFunc(others, func(pod SizedPod) bool { return !pod.Ready && (!pod.stuck() || !r.stuck()) }) || len(w.Sizing.Pods) < int(w.Current):
		return "not every other replica is ready"
	case p.now.Sub(r.Created) < youngestEvicted:
		return "it is under " + youngestEvicted.String() + " old"
	case !p.snapshot.AdmissionWorks:
		return "the webhook that would size its replacement is not answering"
	}
	return ""
}
