package plan

import (
	"encoding/json"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
)

// closeEnough is the share by which a request may differ from its size and be left alone.
const closeEnough = 0.02

var sizable = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}

// Container is the resources of one of a pod's containers or sidecars.
type Container struct {
	Name string
	// Authored is what the pod's author wrote, Asked what its spec has now, and Held what its node has granted.
	Authored, Asked, Held corev1.ResourceRequirements
	// RestartsFor are the resources whose change restarts the container.
	RestartsFor []corev1.ResourceName
	// Memory is the working set. A container that is running but not measured may need its whole limit.
	Memory  Sample
	Running bool
	// KilledAtStart is true of a stopped container that ran out of memory at once, and Stuck if a resize may not have mended that.
	KilledAtStart, Stuck bool
}

// ContainersOf reads all that the pod itself tells.
func ContainersOf(pod *corev1.Pod) (containers []Container) {
	var authored map[string]corev1.ResourceRequirements
	// Without the annotation, the pod has not been resized.
	_ = json.Unmarshal([]byte(pod.Annotations[v1alpha1.AuthoredAnnotation]), &authored)
	statuses := slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses)
	for _, spec := range fit.LongRunning(pod) {
		container := Container{Name: spec.Name, Authored: spec.Resources, Asked: spec.Resources, Held: spec.Resources}
		if resources, ok := authored[spec.Name]; ok {
			container.Authored = resources
		}
		for _, status := range statuses {
			switch {
			case status.Name != spec.Name:
			case status.State.Running == nil:
				container.KilledAtStart, container.Stuck = killedAtStart(status), MayHaveOldLimit(pod, status)
			case status.Resources != nil:
				container.Held, container.Running = *status.Resources, true
			}
		}
		for _, policy := range spec.ResizePolicy {
			if policy.RestartPolicy == corev1.RestartContainer {
				container.RestartsFor = append(container.RestartsFor, policy.ResourceName)
			}
		}
		containers = append(containers, container)
	}
	return containers
}

// RememberAuthored notes the pod's resources on it, if it has never been resized. It says whether it did.
func RememberAuthored(pod *corev1.Pod) bool {
	if _, noted := pod.Annotations[v1alpha1.AuthoredAnnotation]; noted {
		return false
	}
	authored := map[string]corev1.ResourceRequirements{}
	for _, container := range fit.LongRunning(pod) {
		authored[container.Name] = container.Resources
	}
	text, _ := json.Marshal(authored) //nolint:errchkjson // It is plain data.
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, v1alpha1.AuthoredAnnotation, string(text))
	return true
}

// SizeRules turn requests into a pod's resources. The planner and the webhook both use them.
type SizeRules struct {
	LowerMemoryLimits bool
	// Ranges are the items of the namespace's LimitRanges.
	Ranges []corev1.LimitRangeItem
}

// Apply returns the containers with these requests asked for. It is false, and they are as they
// were, if a LimitRange would refuse the pod as a whole.
func (r SizeRules) Apply(containers []Container, requests Requests) ([]Container, bool) {
	sized := slices.Clone(containers)
	for i := range sized {
		sized[i].Asked = *sized[i].Asked.DeepCopy()
		for name, request := range requests[sized[i].Name] {
			r.set(&sized[i], name, request)
		}
	}
	if !r.admitsPod(sized) {
		return containers, false
	}
	return sized, true
}

func (r SizeRules) set(c *Container, name corev1.ResourceName, request float64) {
	ratio := c.limitRatio(name)
	least, most, widestRatio := r.containerBounds(name)
	request = max(min(request, most/max(ratio, 1)), least)
	limit := min(request*ratio, most)
	if name == corev1.ResourceMemory && ratio > 0 {
		limit = max(limit, r.lowestMemoryLimit(c))
	}
	if request = max(request, limit/widestRatio); c.guaranteed() {
		request = limit
	}
	if asked := amountOf(c.Asked.Requests, name); math.Abs(request-asked) <= closeEnough*asked {
		return
	}
	setAmount(&c.Asked.Requests, name, request, most)
	if ratio > 0 && limit != amountOf(c.Asked.Limits, name) {
		setAmount(&c.Asked.Limits, name, limit, most)
	}
	if ratio > 0 && (c.guaranteed() || amountOf(c.Asked.Requests, name) > amountOf(c.Asked.Limits, name)) {
		c.Asked.Requests[name] = c.Asked.Limits[name]
	}
}

// limitRatio is the author's limit over their request, or 0 if the container has no limit.
func (c *Container) limitRatio(name corev1.ResourceName) float64 {
	limit, request := amountOf(c.Authored.Limits, name), amountOf(c.Authored.Requests, name)
	switch {
	case amountOf(c.Asked.Limits, name) == 0:
		return 0
	case request == 0 || limit < request:
		return 1
	}
	return limit / request
}

// guaranteed says whether the requests must equal the limits, for the pod to keep its QoS class.
func (c *Container) guaranteed() bool {
	return c.limitRatio(corev1.ResourceCPU) == 1 && c.limitRatio(corev1.ResourceMemory) == 1
}

func (r SizeRules) lowestMemoryLimit(c *Container) float64 {
	// The kubelet's own check of use against a new limit can lose a race, and cgroup v2 then kills.
	const aboveUse = 1.25
	held := amountOf(c.Held.Limits, corev1.ResourceMemory)
	switch {
	case !r.LowerMemoryLimits || c.Running && !c.Memory.usable():
		return held
	case c.Running:
		return min(held, aboveUse*c.Memory.Value)
	}
	return 0
}

func (r SizeRules) containerBounds(name corev1.ResourceName) (least, most, widestRatio float64) {
	return r.bounds(corev1.LimitTypeContainer, name)
}

func (r SizeRules) bounds(kind corev1.LimitType, name corev1.ResourceName) (least, most, widestRatio float64) {
	most, widestRatio = math.Inf(1), math.Inf(1)
	for _, item := range r.Ranges {
		if item.Type != kind {
			continue
		}
		least = max(least, amountOf(item.Min, name))
		if bound := amountOf(item.Max, name); bound > 0 {
			most = min(most, bound)
		}
		if bound := amountOf(item.MaxLimitRequestRatio, name); bound > 0 {
			widestRatio = min(widestRatio, bound)
		}
	}
	return least, most, widestRatio
}

func (r SizeRules) admitsPod(containers []Container) bool {
	for _, name := range sizable {
		least, most, widestRatio := r.bounds(corev1.LimitTypePod, name)
		var requests, limits float64
		for _, c := range containers {
			requests, limits = requests+amountOf(c.Asked.Requests, name), limits+amountOf(c.Asked.Limits, name)
		}
		if requests < least || max(requests, limits) > most || limits/widestRatio > requests {
			return false
		}
	}
	return true
}

// Changes lists what after asks for and before does not.
func Changes(before, after []Container) (changes []v1alpha1.ContainerResources) {
	for i, c := range after {
		change := v1alpha1.ContainerResources{
			Name: c.Name, Requests: differing(before[i].Asked.Requests, c.Asked.Requests), Limits: differing(before[i].Asked.Limits, c.Asked.Limits),
		}
		if len(change.Requests)+len(change.Limits) > 0 {
			changes = append(changes, change)
		}
	}
	return changes
}

func differing(before, after corev1.ResourceList) corev1.ResourceList {
	list := corev1.ResourceList{}
	for _, name := range sizable {
		if amount := after[name]; !amount.Equal(before[name]) {
			list[name] = amount
		}
	}
	return list
}
