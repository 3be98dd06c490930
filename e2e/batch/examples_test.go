package batch

import (
	"errors"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/e2e/rig"
)

// run does meanwhile to the first partition that runs, and checks the output and the release of the VMs.
func (n tenant) run(example *rig.Example, meanwhile func(pod corev1.Pod)) {
	ended := make(chan error, 1)
	go func() { ended <- example.Run(n.Context()) }()
	var running corev1.Pod
	n.await(func() error {
		var pods corev1.PodList
		n.must(r.Cluster.List(n.Context(), &pods, client.InNamespace(n.name)))
		for _, running = range pods.Items {
			if running.Status.Phase == corev1.PodRunning && !strings.Contains(running.Name, "before") {
				return nil
			}
		}
		if len(ended) > 0 {
			n.Fatal("the job ended with no partition seen running: ", <-ended)
		}
		return errors.New("no partition runs")
	})
	meanwhile(running)
	n.must(<-ended)
	n.must(example.CheckOutput(n.Context()), example.AwaitEmptyPool(n.Context()))
}

func TestFusionRunsFromZeroAndOneTaskMovesLive(t *testing.T) {
	t.Parallel()
	n := newTenant(t, "fusion")
	example, err := r.PrepareExample(t.Context(), "fusion", n.name, 2)
	n.must(err)
	// One task at a time leaves the second VM to the move, and the lab can restore only root's processes.
	example.Spec.Migration, example.Spec.Partitions, example.Spec.MaxParallel = &v1alpha1.MigrationPolicy{}, intstr.FromInt32(1), 1
	example.Pod.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(0))}
	example.Pod.Spec.Containers[0].Args = append(example.Pod.Spec.Containers[0].Args, "--window=101")
	n.run(example, func(pod corev1.Pod) {
		_, err := r.Ctl(t.Context(), "migrate", "-n", n.name, pod.Name)
		n.must(err)
	})
	described := n.job("", "describe", "fusion")
	if n.must(has(described, "Succeeded", "after-1"), has(n.job("", "logs", "fusion", "1"), "shard 1/1 is done")); strings.Contains(described, "1-2") {
		t.Errorf("the moved task was run again:\n%s", described)
	}
}

func TestWalkabilityRunsFromZeroAndOutlivesAVM(t *testing.T) {
	t.Parallel()
	n := newTenant(t, "walk")
	example, err := r.PrepareExample(t.Context(), "walkability", n.name, 2)
	n.must(err)
	example.Spec.RerunStragglers = false
	n.run(example, func(pod corev1.Pod) {
		var node corev1.Node
		nova, err := r.Service(t.Context(), openstack.NewComputeV2)
		n.must(err, r.Cluster.Get(t.Context(), client.ObjectKey{Name: pod.Spec.NodeName}, &node))
		// The daemon locks a stack's servers when it adds to it.
		server := plan.ServerID(node.Spec.ProviderID)
		n.await(func() error {
			return errors.Join(servers.Unlock(t.Context(), nova, server).ExtractErr(), servers.Delete(t.Context(), nova, server).ExtractErr())
		})
	})
	n.must(has(n.job("", "describe", "walkability"), "Lost"), has(n.job("", "logs", "walkability", "after"), "30000 origins"))
}
