package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A kubelet raises the limits of a pod's own cgroup only while a resized container runs
// (kubernetes/kubernetes#138760). One that is resized while stopped restarts under the old limits.

// shortestRun is how long a container must live for a resize to reach it.
const shortestRun = 5 * time.Second

// killedAtStart is true if the container last ran out of memory too soon to be resized.
func killedAtStart(status corev1.ContainerStatus) bool {
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	return ended != nil && ended.Reason == "OOMKilled" && ended.FinishedAt.Sub(ended.StartedAt.Time) < shortestRun
}

// MayHaveOldLimit is true if the container's last OOM kill says nothing of its present size, and only a new pod is sure to get that.
func MayHaveOldLimit(pod *corev1.Pod, status corev1.ContainerStatus) bool {
	return pod.Generation > 1 && killedAtStart(status)
}

func (p SizedPod) stuck() bool {
	return slices.ContainsFunc(p.Containers, func(c Container) bool { return c.Stuck })
}

// awaitsStart is true if a limit would rise now that reaches the pod only once a container runs.
func (r *resizing) awaitsStart() (rises bool) {
	for i, c := range r.Containers {
		for _, name := range sizable {
			if amountOf(r.sized[i].Asked.Limits, name) > amountOf(c.Asked.Limits, name) {
				if c.Running || c.KilledAtStart {
					return false
				}
				rises = true
			}
		}
	}
	return rises && r.node != nil
}
