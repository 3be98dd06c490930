package observe

import (
	"cmp"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/plan/fit"
)

// maxKills bounds the OOM kills that wait for a pass.
const maxKills = 10000

// kill is an OOM kill of a container, in the pod as it was then.
type kill struct {
	pod       *corev1.Pod
	container string
	bytes     float64
}

// kills are taken from watch events, since a pod may be killed and deleted between two passes.
type kills struct {
	mu      sync.Mutex
	waiting []kill
}

// NoticePod looks for new OOM kills in a change to a pod.
func (o *Observer) NoticePod(before, after *corev1.Pod) {
	known := oomKilled(before)
	for id, status := range oomKilled(after) {
		if _, old := known[id]; !old && !plan.MayHaveOldLimit(after, status) {
			o.kills.add(kill{after, status.Name, memoryHeld(after, status)})
		}
	}
}

// oomKilled gives the status of each container that has been killed, by the ID that it had then.
func oomKilled(pod *corev1.Pod) map[string]corev1.ContainerStatus {
	killed := map[string]corev1.ContainerStatus{}
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		for _, ended := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if ended != nil && ended.Reason == "OOMKilled" {
				killed[ended.ContainerID] = status
			}
		}
	}
	return killed
}

// memoryHeld prefers the status, since the spec may ask for more that the container never had.
func memoryHeld(pod *corev1.Pod, status corev1.ContainerStatus) float64 {
	var held corev1.ResourceRequirements
	for _, container := range fit.LongRunning(pod) {
		if container.Name == status.Name {
			held = *cmp.Or(status.Resources, &container.Resources)
		}
	}
	return max(amount(held.Limits.Memory()), amount(held.Requests.Memory()))
}

func (k *kills) add(one kill) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.waiting) < maxKills {
		k.waiting = append(k.waiting, one)
	}
}

func (k *kills) take() []kill {
	k.mu.Lock()
	defer k.mu.Unlock()
	taken := k.waiting
	k.waiting = nil
	return taken
}
