package autoscaler

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	testingclock "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/act"
	"elasticd.io/elasticd/autoscaler/observe"
	"elasticd.io/elasticd/autoscaler/observe/usage"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/heat"
	"elasticd.io/elasticd/heat/heattest"
)

var (
	scheme  = v1alpha1.NewScheme()
	errDead = errors.New("the daemon is dead")
)

// world runs the real loop and actions against a fake cluster and cloud, a second at a time.
type world struct {
	*testing.T
	clock   *testingclock.FakeClock
	cloud   *heattest.Fake
	cluster client.WithWatch
	loop    *Loop
	pools   []*act.Pool

	// writes counts the daemon's writes to cluster and cloud. It dies on write number dieAt, before
	// or after that takes effect.
	writes, dieAt  int
	dieAfterEffect bool
	dead           bool
	// beforeWrite lets a test change the world at an exact moment.
	beforeWrite func(what string)
	// refuseEvictions stands for a PodDisruptionBudget that was spent after the planner looked.
	refuseEvictions bool
	made            int
}

func minutes(n int) v1alpha1.Duration {
	return v1alpha1.Duration{Duration: metav1.Duration{Duration: time.Duration(n) * time.Minute}}
}

func newWorld(t *testing.T) *world {
	w := &world{T: t, clock: testingclock.NewFakeClock(time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)), beforeWrite: func(string) {}}
	w.cloud = heattest.NewFake(w.clock.Now)
	w.cloud.AddFlavor(heat.Flavor{ID: "small", Name: "small", VCPUs: 2, MemoryMiB: 4096})
	w.cloud.AddStack(heattest.StackSpec{Name: "a", Flavor: "small"})
	w.cloud.AddStack(heattest.StackSpec{Name: "b", Flavor: "small"})
	w.cloud.SetBootDelay(3 * time.Second)
	w.cloud.SetUpdateTime(2 * time.Second)
	pool := &v1alpha1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "workers", UID: "workers"}, Spec: v1alpha1.NodePoolSpec{
		Stacks: []string{"a", "b"}, Max: 10, JoinTimeout: minutes(15), RetryAfter: minutes(5),
		Shrink: v1alpha1.Shrink{BelowPercent: 50, After: v1alpha1.Duration{Duration: metav1.Duration{Duration: 5 * time.Second}}},
	}}
	w.cluster = fake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(pool).
		WithObjectTracker(clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }).
		WithObjects(pool).Build()
	w.startDaemon()
	return w
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) write(what string, do func() error) error {
	if w.dead {
		return errDead
	}
	w.beforeWrite(what)
	if w.writes++; w.writes != w.dieAt {
		return do()
	}
	if w.dead = true; w.dieAfterEffect {
		_ = do()
	}
	return errDead
}

// mortalCloud counts the daemon's writes to the cloud. Stacks are updated in parallel, so it takes turns.
type mortalCloud struct {
	heat.Cloud
	w    *world
	turn *sync.Mutex
}

func (c mortalCloud) Grow(ctx context.Context, seen heat.Stack, size int, token string) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	return c.w.write("grow", func() error { return c.Cloud.Grow(ctx, seen, size, token) })
}

func (c mortalCloud) Remove(ctx context.Context, seen heat.Stack, victims []heat.Member) error {
	c.turn.Lock()
	defer c.turn.Unlock()
	return c.w.write("remove", func() error { return c.Cloud.Remove(ctx, seen, victims) })
}

func (w *world) startDaemon() {
	var turn sync.Mutex
	write := func(what string, do func() error) error {
		turn.Lock()
		defer turn.Unlock()
		return w.write(what, do)
	}
	cluster := interceptor.NewClient(w.cluster, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			return write("create", func() error { return c.Create(ctx, o, opts...) })
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
			return write("delete", func() error { return c.Delete(ctx, o, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, opts ...client.PatchOption) error {
			return write("taint", func() error { return c.Patch(ctx, o, patch, opts...) })
		},
		SubResourceUpdate: func(ctx context.Context, c client.Client, _ string, o client.Object, opts ...client.SubResourceUpdateOption) error {
			what := "status"
			for _, removal := range o.(*v1alpha1.NodePool).Status.Removals {
				what = string(removal.Phase)
			}
			return write(what, func() error { return c.Status().Update(ctx, o, opts...) })
		},
		SubResourceCreate: func(_ context.Context, _ client.Client, _ string, o, _ client.Object, _ ...client.SubResourceCreateOption) error {
			return write("evict", func() error { return w.evict(o.(*corev1.Pod)) })
		},
	})
	kit := act.Kit{Client: cluster, Live: cluster, Clock: w.clock}
	kit.Journal = act.NewJournal(slog.New(slog.NewTextHandler(w.Output(), nil)), nil, prometheus.NewRegistry(), w.clock)
	w.dead, w.pools = false, nil
	w.loop = &Loop{
		Kit:            kit,
		Observer:       &observe.Observer{Cache: cluster, Usage: usage.NewStore(w.clock), Scales: observe.NewScales(nil, w.clock)},
		Connect:        func(context.Context) (heat.Cloud, error) { return mortalCloud{w.cloud, w, &turn}, nil },
		AdmissionWorks: func() bool { return true },
		Publish:        func(*plan.Ranking) {},
		Quota:          func() *heat.Quota { return nil },
		Drive:          func(_ context.Context, pool *act.Pool) { w.pools = append(w.pools, pool) },
	}
}

func (w *world) run(lasting time.Duration) {
	for end := w.clock.Now().Add(lasting); w.clock.Now().Before(end); w.clock.Step(time.Second) {
		if w.dead {
			w.startDaemon()
		}
		w.joinServers()
		w.schedule()
		_, err := w.loop.Pass(w.Context())
		w.must(err)
		for _, pool := range w.pools {
			_ = pool.Step(w.Context())
		}
	}
}

func (w *world) meta(namespace, prefix string) metav1.ObjectMeta {
	w.made++
	name := fmt.Sprint(prefix, w.made)
	return metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(w.clock.Now())}
}

// joinServers gives each new server a node, if its token is valid.
func (w *world) joinServers() {
	joined, err := observe.JoinedServers(w.Context(), w.cluster)
	w.must(err)
	for _, server := range w.cloud.Servers() {
		id, _, _ := strings.Cut(server.JoinToken, ".")
		token := client.ObjectKey{Namespace: metav1.NamespaceSystem, Name: "bootstrap-token-" + id}
		if !server.Booted || joined[server.ID] || w.cluster.Get(w.Context(), token, &corev1.Secret{}) != nil {
			continue
		}
		w.must(w.cluster.Create(w.Context(), &corev1.Node{
			ObjectMeta: w.meta("", "node-"),
			Spec:       corev1.NodeSpec{ProviderID: "openstack:///" + server.ID},
			Status: corev1.NodeStatus{
				Allocatable: corev1.ResourceList{"cpu": resource.MustParse("1900m"), "memory": resource.MustParse("3Gi"), "pods": resource.MustParse("110")},
				Conditions:  []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			},
		}))
	}
}

// addPod adds a ReplicaSet's pod, on a node or pending.
func (w *world) addPod(node, cpu string, edits ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: w.meta("default", "pod-"), Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse(cpu)}},
	}}}}
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", UID: pod.UID, Controller: new(true)}}
	for _, edit := range edits {
		edit(pod)
	}
	w.must(w.cluster.Create(w.Context(), pod))
	return pod
}

func protected(pod *corev1.Pod) {
	pod.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"}
}

func (w *world) evict(pod *corev1.Pod) error {
	if w.refuseEvictions {
		return apierrors.NewTooManyRequests("the budget is spent", 0)
	}
	w.addPod("", pod.Spec.Containers[0].Resources.Requests.Cpu().String())
	return w.cluster.Delete(w.Context(), pod)
}

func (w *world) schedule() {
	used := map[string]int64{}
	cpu := func(pod corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() }
	for _, pod := range w.pods() {
		used[pod.Spec.NodeName] += cpu(pod)
	}
	for _, pod := range w.pods() {
		for _, node := range w.nodes() {
			if pod.Spec.NodeName == "" && len(node.Spec.Taints) == 0 && used[node.Name]+cpu(pod) <= node.Status.Allocatable.Cpu().MilliValue() {
				pod.Spec.NodeName = node.Name
				used[node.Name] += cpu(pod)
				w.must(w.cluster.Update(w.Context(), &pod))
			}
		}
	}
}

func (w *world) pods() []corev1.Pod {
	var pods corev1.PodList
	w.must(w.cluster.List(w.Context(), &pods))
	return pods.Items
}

func (w *world) nodes() []corev1.Node {
	var nodes corev1.NodeList
	w.must(w.cluster.List(w.Context(), &nodes))
	return nodes.Items
}

func (w *world) status() v1alpha1.NodePoolStatus {
	var pool v1alpha1.NodePool
	w.must(w.cluster.Get(w.Context(), client.ObjectKey{Name: "workers"}, &pool))
	return pool.Status
}

// checkSettled fails unless there are this many servers, each an untainted node, every pod is on one, and nothing is left over.
func (w *world) checkSettled(servers int) {
	w.Helper()
	var secrets corev1.SecretList
	w.must(w.cluster.List(w.Context(), &secrets))
	status, nodes := w.status(), w.nodes()
	if len(w.cloud.Servers()) != servers || len(nodes) != servers || len(status.Orders)+len(status.Removals)+len(status.JoinTokens)+len(secrets.Items) > 0 {
		w.Fatalf("want %d servers and no work; got %d servers, %d nodes, %d Secrets and %+v", servers, len(w.cloud.Servers()), len(nodes), len(secrets.Items), status)
	}
	for _, node := range nodes {
		if exists, _ := w.cloud.ServerExists(w.Context(), plan.ServerID(node.Spec.ProviderID)); !exists || len(node.Spec.Taints) > 0 {
			w.Fatalf("node %s is tainted or has no server", node.Name)
		}
	}
	for _, pod := range w.pods() {
		if !slices.ContainsFunc(nodes, func(node corev1.Node) bool { return node.Name == pod.Spec.NodeName }) {
			w.Fatalf("pod %s is on node %q, which does not exist", pod.Name, pod.Spec.NodeName)
		}
	}
}
