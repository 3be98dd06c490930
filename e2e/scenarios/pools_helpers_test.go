package scenarios

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/e2e/rig"
)

// soon is the wait before a VM goes, in tests that want it to.
const soon = 2 * time.Second

var oneStack = []string{"--members-per-stack", "20"}

// createPool makes a pool, by default under the scene's name. Its VMs go when the test ends.
func (s *scene) createPool(pool rig.Pool) {
	s.Helper()
	pool.Name, pool.Team = cmp.Or(pool.Name, s.name), s.name
	s.must(r.CreatePool(s.ctx, pool))
	s.Cleanup(func() { s.retire(pool.Name) })
}

func (s *scene) retire(pool string) {
	_ = r.Cluster.Delete(s.ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.name}})
	_ = r.EditPool(s.ctx, pool, func(spec *v1alpha1.NodePoolSpec) { spec.Min, spec.Max = 0, 0 })
}

func (s *scene) editPool(edit func(*v1alpha1.NodePoolSpec)) {
	s.Helper()
	s.must(r.EditPool(s.ctx, s.name, edit))
}

func (s *scene) setMin(vms int32) { s.editPool(func(spec *v1alpha1.NodePoolSpec) { spec.Min = vms }) }

func (s *scene) pool() (pool v1alpha1.NodePool) {
	s.Helper()
	s.must(r.Cluster.Get(s.ctx, client.ObjectKey{Name: s.name}, &pool))
	return pool
}

func condition(conditions []metav1.Condition, kind string) metav1.Condition {
	return *cmp.Or(meta.FindStatusCondition(conditions, kind), &metav1.Condition{})
}

// nodes lists the scene's nodes, oldest first.
func (s *scene) nodes() []corev1.Node {
	s.Helper()
	var nodes corev1.NodeList
	s.must(r.Cluster.List(s.ctx, &nodes, client.MatchingLabels{rig.TeamLabel: s.name}))
	slices.SortStableFunc(nodes.Items, func(a, b corev1.Node) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return nodes.Items
}

func serverIDs(nodes ...corev1.Node) string {
	var ids []string
	for _, node := range nodes {
		ids = append(ids, plan.ServerID(node.Spec.ProviderID))
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

func (s *scene) service(open func(*gophercloud.ProviderClient, gophercloud.EndpointOpts) (*gophercloud.ServiceClient, error)) *gophercloud.ServiceClient {
	s.Helper()
	service, err := r.Service(s.ctx, open)
	s.must(err)
	return service
}

// servers asks Nova, and not the driver under test, for the servers whose names start with prefix.
func (s *scene) servers(prefix string) []servers.Server {
	s.Helper()
	pages, err := servers.List(s.service(openstack.NewComputeV2), servers.ListOpts{Name: "^" + prefix}).AllPages(s.ctx)
	s.must(err)
	found, err := servers.ExtractServers(pages)
	s.must(err)
	return found
}

func (s *scene) serverIDs() string {
	var ids []string
	for _, server := range s.servers(s.serverPrefix) {
		ids = append(ids, server.ID)
	}
	slices.Sort(ids)
	return strings.Join(ids, " ")
}

// awaitSettled waits until the pool has this many VMs and nothing is left over: each server is an
// untainted node, and no work is recorded and no join token is valid.
func (s *scene) awaitSettled(vms int) []corev1.Node {
	s.Helper()
	s.await(func() error {
		status, nodes := s.pool().Status, s.nodes()
		if err := errors.Join(
			want("nodes", len(nodes), vms), want("servers in the status", int(status.Servers), vms), want("booting", status.Booting, 0),
			want("orders", len(status.Orders), 0), want("removals", len(status.Removals), 0), want("tokens", len(status.JoinTokens), 0),
		); err != nil {
			return err
		}
		for _, node := range nodes {
			if slices.ContainsFunc(node.Spec.Taints, plan.IsRemovalTaint) {
				return fmt.Errorf("node %s is tainted", node.Name)
			}
		}
		return errors.Join(want("token Secrets", len(s.tokens()), 0), want("Nova's servers", s.serverIDs(), serverIDs(nodes...)))
	})
	return s.nodes()
}

func (s *scene) tokens() []corev1.Secret {
	var secrets corev1.SecretList
	s.must(r.Cluster.List(s.ctx, &secrets, client.MatchingLabels{v1alpha1.PoolLabel: s.name}))
	return secrets.Items
}

func (s *scene) growTo(vms int) []corev1.Node {
	s.Helper()
	s.setMin(int32(vms))
	return s.awaitSettled(vms)
}

// barePod has no controller, so it keeps its node. With no node given, the scheduler picks one.
func (s *scene) barePod(name, node string, milliCPU int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: name}, Spec: rig.PodSpec(s.name, milliCPU, "-shutdown-delay=0s")}
	pod.Spec.NodeName = node
	return pod
}

func (s *scene) awaitRunning(pod *corev1.Pod) {
	s.Helper()
	s.await(func() error {
		return errors.Join(r.Cluster.Get(s.ctx, s.key(pod.Name), pod), want("phase of "+pod.Name, pod.Status.Phase, corev1.PodRunning))
	})
}

// preferring makes the scheduler choose this node while it can.
func preferring(spec corev1.PodSpec, node string) corev1.PodSpec {
	spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 100, Preference: corev1.NodeSelectorTerm{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
		}}},
	}}
	return spec
}
