package admit

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/plan/fit"
	"elasticd.io/elasticd/autoscaler/task"
	"elasticd.io/elasticd/tsm"
)

// unseenFor is how long a pod that was placed may be missing from a ranking.
const unseenFor = 2 * time.Second

// placer picks from the latest ranking, and counts its own picks against it until the planner has seen their pods.
type placer struct {
	mu      sync.Mutex
	ranking *plan.Ranking
	picks   []pick
}

type pick struct {
	node     string
	requests fit.Resources
	at       time.Time
}

// Publish hands over a ranking, which the webhook may change. Nil stops placement.
func (w *Webhook) Publish(ranking *plan.Ranking) {
	p := &w.placer
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ranking = ranking; ranking == nil {
		p.picks = nil
		return
	}
	p.picks = slices.DeleteFunc(p.picks, func(made pick) bool { return ranking.At.Sub(made.at) > unseenFor })
	places := make(map[string]int, len(ranking.Hosts))
	for at, host := range ranking.Hosts {
		places[host.Name] = at
	}
	for _, made := range p.picks {
		if at, open := places[made.node]; open {
			p.book(at, made)
		}
	}
}

func (p *placer) book(at int, made pick) {
	host, room := &p.ranking.Hosts[at], &p.ranking.Rooms[at]
	host.Recent, host.LastUsed, room.Free = host.Recent+1, made.at, room.Free.Plus(made.requests, -1)
}

func (w *Webhook) place(ctx context.Context, pod *corev1.Pod, placement *v1alpha1.Placement, dryRun bool) {
	shape, driver, now := fit.NewShape(fit.NeedsOf(pod)), w.driverOf(ctx, pod), w.Clock.Now()
	p := &w.placer
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ranking == nil {
		return
	}
	node := ""
	at := tsm.Pick(p.ranking.HostsFor(pod.Namespace), plan.WeightsOf(placement), driver, now, func(at int) bool {
		room := &p.ranking.Rooms[at]
		left := room.Free.Plus(shape.Requests, -1)
		return min(left.MilliCPU, left.Memory, left.Pods) >= 0 && room.Suits(shape)
	})
	if at >= 0 {
		if node = p.ranking.Hosts[at].Name; !dryRun {
			p.picks = append(p.picks, pick{node, shape.Requests, now})
			p.book(at, p.picks[len(p.picks)-1])
		}
	}
	task.Prefer(&pod.ObjectMeta, &pod.Spec, node)
}

// driverOf is where the pod that owns this one runs, as a Spark driver owns its executors.
func (w *Webhook) driverOf(ctx context.Context, pod *corev1.Pod) tsm.Locale {
	var driver corev1.Pod
	var node corev1.Node
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.Kind != "Pod" || w.Cache.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, &driver) != nil ||
		w.Cache.Get(ctx, client.ObjectKey{Name: driver.Spec.NodeName}, &node) != nil {
		return tsm.Locale{}
	}
	return plan.LocaleOf(node.Labels)
}
