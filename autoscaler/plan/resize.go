package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
)

const (
	// youngestEvicted bounds the harm if replacements keep coming without their size.
	youngestEvicted = time.Minute
	// deferralPatience is how long a kubelet may put off a resize that seems to fit.
	deferralPatience = 5 * time.Minute
)

// SizedPod is a pod whose size a policy decides.
type SizedPod struct {
	Pod
	// Node is empty for a pod that waits for one.
	Node       string
	Created    time.Time
	Ready      bool
	Containers []Container
	// Replaceable is true if a controller would start a like pod in its place.
	Replaceable bool
	// Unresizable says why the pod can have no other size, or is empty.
	Unresizable string
	// Infeasible is true if the kubelet has refused the size asked for. DeferredSince is set while it puts that off.
	Infeasible    bool
	DeferredSince time.Time
}

// Resize gives one pod its size. The decision's action says how: Resize, Migrate or Evict.
type Resize struct {
	Pod       Pod
	Resources []v1alpha1.ContainerResources
	Decision  v1alpha1.Decision
}

// resizing is one pod on its way to a size.
type resizing struct {
	SizedPod
	sizing *Sizing
	node   *node
	// sized are the containers as they should be; held and wanted are the sums of their requests.
	sized        []Container
	held, wanted Amounts
}

// applySizes takes each pod to its size in the gentlest way that works.
func (p *nodePlanner) applySizes(w Workload, plan *SizePlan) {
	quotaLeft := maps.Clone(w.Sizing.QuotaLeft)
	for _, pod := range w.Sizing.Pods {
		r, obstacle := p.resizingOf(pod, w.Sizing, plan)
		if obstacle == nil && r != nil {
			obstacle = r.spend(quotaLeft)
		}
		if obstacle == nil && r != nil {
			obstacle = p.resize(r, w, plan)
		}
		if obstacle != nil {
			plan.Decision = obstacle.Decide(v1alpha1.Hold, pod.subject())
		}
	}
}

// resizingOf is nil for a pod that has its size, or that must not be touched just now.
func (p *nodePlanner) resizingOf(pod SizedPod, sizing *Sizing, plan *SizePlan) (*resizing, *Cause) {
	r := &resizing{SizedPod: pod, sizing: sizing, node: p.byName[pod.Node], held: requestsHeld(pod.Containers).total()}
	if pod.Moving || pod.Node != "" && (r.node == nil || r.node.fit == nil || r.node.Ready != corev1.ConditionTrue || r.node.leaving()) {
		return nil, nil
	}
	requests := plan.requests
	for _, name := range plan.capped {
		if r.node != nil && r.node.roomForOne()[name] >= (1-worthChanging)*plan.ceiling[name] {
			requests = requests.without(name)
		}
	}
	var admitted bool
	if r.sized, admitted = sizing.Apply(pod.Containers, requests); !admitted {
		return nil, Because("LimitRange", "a LimitRange allows no pod of %s", describe(requests.total()))
	}
	r.wanted = requestsAsked(r.sized).total()
	if len(Changes(pod.Containers, r.sized)) == 0 && !pod.Infeasible && pod.DeferredSince.IsZero() && !pod.stuck() {
		return nil, nil
	}
	if pod.Unresizable != "" {
		return nil, Because("CannotResize", "it %s", pod.Unresizable)
	}
	if r.awaitsStart() {
		return nil, Because("AwaitingStart", "it gets %s once it runs, since a kubelet raises no limit of a stopped pod", describe(r.wanted))
	}
	return r, nil
}

func (r *resizing) spend(quotaLeft Amounts) *Cause {
	growth := r.wanted.plus(requestsAsked(r.Containers).total(), -1)
	for _, name := range sizable {
		if left, bounded := quotaLeft[name]; bounded && growth[name] > max(left, 0) {
			return Because("ResourceQuota", "it should have %s, but a ResourceQuota has too little %s left", describe(r.wanted), name)
		}
	}
	for name := range quotaLeft {
		quotaLeft[name] -= max(growth[name], 0)
	}
	return nil
}

// resize says why the pod does not get its size in this pass, or is nil.
func (p *nodePlanner) resize(r *resizing, w Workload, plan *SizePlan) *Cause {
	hindrance, room := r.hindranceInPlace(p.now), r.roomInPlace()
	if hindrance == "" && r.wanted.within(room, 0) {
		p.resizeInPlace(r, r.sized, plan, Because("OffSize", "%s", r.change(r.wanted)))
		return nil
	}
	why := cmp.Or(hindrance, "its node has no room")
	stays := Because("NearlyFits", "it is too close to be worth disturbing")
	if hindrance != "" || !r.nearlyWithin(r.wanted, room) {
		if stays = p.relocate(r, w, plan, why); stays == nil {
			return nil
		}
	}
	if hindrance == "" {
		p.takeWhatRoomThereIs(r, room, plan, stays.Reason != awaitingVM)
	}
	return Because(stays.Reason, "it should have %s, but %s, and %s", describe(r.wanted), why, stays.Message)
}

// nearlyWithin says whether the pod can make do with bound. A little less CPU only slows it, but a
// memory limit a little too low kills it.
func (r *resizing) nearlyWithin(size, bound Amounts) bool {
	outgrowsLimit := slices.ContainsFunc(r.sized, func(c Container) bool {
		limit := amountOf(c.Held.Limits, corev1.ResourceMemory)
		return limit > 0 && amountOf(c.Asked.Requests, corev1.ResourceMemory) > limit
	})
	return size.within(bound, worthChanging) && (!outgrowsLimit || size[corev1.ResourceMemory] <= (1+closeEnough)*bound[corev1.ResourceMemory])
}

func (r *resizing) hindranceInPlace(now time.Time) string {
	changes := Changes(r.Containers, r.sized)
	for _, c := range r.Containers {
		for _, change := range changes {
			for _, name := range c.RestartsFor {
				if _, changed := change.Requests[name]; changed && change.Name == c.Name && c.Running {
					return "a resize would restart container " + c.Name
				}
			}
		}
	}
	switch asked := requestsAsked(r.Containers).total(); {
	case asked[corev1.ResourceCPU]+asked[corev1.ResourceMemory] == 0:
		return "a pod with no requests cannot be resized"
	case r.stuck() && len(changes) == 0:
		return "it is killed at start, so only a new pod is sure to get that"
	case r.Infeasible && asked.within(r.wanted, 0):
		return "its kubelet finds that infeasible"
	case !r.DeferredSince.IsZero() && now.Sub(r.DeferredSince) > deferralPatience && len(changes) == 0 && r.wanted.within(r.roomInPlace(), 0):
		return "its kubelet keeps putting that off"
	}
	return ""
}

// roomInPlace is the most that the containers can request on their node. It is never less than they hold.
func (r *resizing) roomInPlace() Amounts {
	if r.node == nil {
		return r.wanted
	}
	room := amountsOf(r.node.fit.Free).plus(r.counted(), 1)
	for _, name := range sizable {
		room[name] = max(room[name], r.held[name])
	}
	return room
}

// takeWhatRoomThereIs grows the pod part of the way. Once that is done it may ask for the rest: the
// kubelet puts that off, but the scheduler then leaves it the room that frees up.
func (p *nodePlanner) takeWhatRoomThereIs(r *resizing, room Amounts, plan *SizePlan, queue bool) {
	partial, held := requestsAsked(r.sized), requestsHeld(r.Containers)
	for _, name := range sizable {
		if r.wanted[name] <= room[name] {
			continue
		}
		share := max(0, (1-closeEnough/2)*room[name]-r.held[name]) / (r.wanted[name] - r.held[name])
		for container, request := range partial {
			request[name] = held[container][name] + share*(request[name]-held[container][name])
		}
	}
	total := partial.total()
	if sized, admitted := r.sizing.Apply(r.Containers, partial.onlyOf(plan.requests)); admitted && !(r.nearlyWithin(total, r.held) && r.held.within(total, worthChanging)) {
		p.resizeInPlace(r, sized, plan, Because("NoMoreRoom", "%s, which is all that its node has room for", r.change(requestsAsked(sized).total())))
	} else if queue && !r.nearlyWithin(r.wanted, room) && r.wanted.within(r.node.roomForOne().plus(r.overhead(), -1), 0) {
		p.resizeInPlace(r, r.sized, plan, Because("Queued", "%s, as soon as its node has room", r.change(r.wanted)))
	}
}

func (p *nodePlanner) resizeInPlace(r *resizing, sized []Container, plan *SizePlan, cause *Cause) {
	changes := Changes(r.Containers, sized)
	if len(changes) == 0 {
		return
	}
	plan.Resizes = append(plan.Resizes, Resize{r.Pod, changes, cause.Decide(v1alpha1.Resize, r.subject())})
	if r.node != nil {
		// Room that a pod gives up is not free until the kubelet says so.
		growth := fit.ResourcesOf(requestsAsked(sized).total().plus(r.counted(), -1).list())
		p.cluster.Add(fit.NewShape(fit.Needs{Requests: fit.Resources{MilliCPU: max(growth.MilliCPU, 0), Memory: max(growth.Memory, 0)}}), r.node.fit)
		p.claimed[r.node.fit] = true
	}
}

func (r *resizing) change(to Amounts) string {
	return fmt.Sprintf("%s to %s", describe(r.held), describe(to))
}

// counted is what the scheduler counts the containers for.
func (p SizedPod) counted() Amounts {
	counted, asked := requestsHeld(p.Containers).total(), requestsAsked(p.Containers).total()
	for _, name := range sizable {
		if !p.Infeasible {
			counted[name] = max(counted[name], asked[name])
		}
	}
	return counted
}

// overhead is what the pod needs beside its containers' requests.
func (p SizedPod) overhead() Amounts { return amountsOf(p.Shape.Requests).plus(p.counted(), -1) }

// unsized is what the pod needs beside the requests that are being decided.
func (p SizedPod) unsized(decided Requests) Amounts {
	held := requestsHeld(p.Containers)
	return p.overhead().plus(held.total(), 1).plus(held.onlyOf(decided).total(), -1)
}
