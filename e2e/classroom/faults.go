package classroom

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/e2e/rig"
)

const killedExitCode = 137

// kill sends SIGKILL to the container of a Deployment's oldest pod, and waits until the kubelet reports that.
// The kubelet starts it again.
func (r *Room) kill(ctx context.Context, of *appsv1.Deployment, sent func(pod string) error) error {
	pods, err := r.ServingPods(ctx, of)
	if err != nil {
		return err
	}
	if len(pods) == 0 {
		return fmt.Errorf("%s has no pod to kill", of.Name)
	}
	pod := slices.MinFunc(pods, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	var node corev1.Node
	if err := r.Cluster.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, &node); err != nil {
		return err
	}
	container := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	if _, err := r.OnServer(plan.ServerID(node.Spec.ProviderID), "ctr --namespace=k8s.io tasks kill --signal SIGKILL "+container); err != nil {
		return err
	}
	if err := sent(pod.Name); err != nil {
		return err
	}
	return rig.Await(ctx, func() error {
		if err := r.Cluster.Get(ctx, client.ObjectKeyFromObject(&pod), &pod); err != nil {
			return err
		}
		status := pod.Status.ContainerStatuses[0]
		if ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); ended == nil || ended.ExitCode != killedExitCode {
			return fmt.Errorf("%s did not die of its SIGKILL: %v", pod.Name, ended)
		}
		return nil
	})
}
