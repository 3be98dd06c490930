package task

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
)

// Log gives the last lines of the container that failed, or else of the first.
func Log(ctx context.Context, cluster kubernetes.Interface, pod *corev1.Pod, lines int64) ([]byte, error) {
	const bytesPerLine = 1000
	options := &corev1.PodLogOptions{Container: pod.Spec.Containers[0].Name, TailLines: &lines, LimitBytes: new(lines * bytesPerLine)}
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			options.Container = status.Name
		}
	}
	return cluster.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, options).DoRaw(ctx)
}
