package plan

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
	"elasticd.io/elasticd/tsm"
)

// Ranking is what placing a pod needs. The webhook gets a new one after each pass.
type Ranking struct {
	At time.Time
	// Hosts are the nodes that can take pods, and Rooms the same nodes with what is free on them.
	Hosts []tsm.Host
	Rooms []fit.Node
	// Records are by namespace and node, so that no tenant's tasks sway where another's go.
	Records map[string]map[string]tsm.Record
}

// WeightsOf fills in the defaults.
func WeightsOf(placement *v1alpha1.Placement) tsm.Weights {
	usual, given := tsm.UsualWeights, ptr.Deref(placement, v1alpha1.Placement{})
	return tsm.Weights{Newness: ptr.Deref(given.Newness, usual.Newness), Ease: ptr.Deref(given.Ease, usual.Ease), Throughput: ptr.Deref(given.Throughput, usual.Throughput)}
}

// LocaleOf reads a node's labels.
func LocaleOf(labels map[string]string) tsm.Locale {
	return tsm.Locale{Region: labels[corev1.LabelTopologyRegion], Zone: labels[corev1.LabelTopologyZone]}
}

// HostsFor is a copy of the hosts, with one namespace's records.
func (r *Ranking) HostsFor(namespace string) []tsm.Host {
	hosts, records := slices.Clone(r.Hosts), r.Records[namespace]
	for i := range hosts {
		hosts[i].Record = records[hosts[i].Name]
	}
	return hosts
}

// rank is in the order of open. It is nil if nothing is placed by score.
func (p *nodePlanner) rank() *Ranking {
	if len(p.snapshot.Jobs) == 0 && !slices.ContainsFunc(p.snapshot.Workloads, func(w Workload) bool { return w.Placed }) {
		return nil
	}
	r := &Ranking{At: p.now, Records: map[string]map[string]tsm.Record{}}
	for namespace, outcomes := range p.snapshot.Outcomes {
		r.Records[namespace] = tsm.Records(outcomes, p.now)
	}
	for _, room := range p.open {
		n := p.byName[room.Name]
		host := tsm.Host{Name: n.Name, Locale: LocaleOf(n.Labels), Age: p.now.Sub(n.Created), Load: n.requested}
		if n.Measured {
			host.Load = 1000 * n.Cores / float64(max(room.Allocatable.MilliCPU, 1))
		}
		for _, pod := range n.Pods {
			if pod.PlacedAt.After(host.LastUsed) {
				host.LastUsed = pod.PlacedAt
			}
			if p.now.Sub(pod.PlacedAt) < tsm.Period {
				host.Recent++
			}
		}
		r.Hosts, r.Rooms = append(r.Hosts, host), append(r.Rooms, *room)
	}
	return r
}

// placementTrouble says that a policy's pods are not being placed, or is nil.
func (p *nodePlanner) placementTrouble(w Workload) *Cause {
	switch {
	case !w.Placed:
	case !p.snapshot.AdmissionWorks:
		return Because("PlacementNotApplied", "the API server is not calling the webhook, so new pods go wherever the scheduler puts them; check webhook.advertise")
	case w.Unplaced > 0:
		return Because("PlacementNotApplied", "%s started while the webhook did not answer, and went wherever the scheduler put them", counted(w.Unplaced, "pod"))
	}
	return nil
}

// bootSeconds is how long the pools' newest node took from its server's start.
func (p *nodePlanner) bootSeconds() float64 {
	const usual, longest = 2 * time.Minute, 20 * time.Minute
	took, newest := usual, time.Time{}
	for _, n := range p.nodes {
		if n.server == nil || n.Ready != corev1.ConditionTrue || !n.Created.After(newest) {
			continue
		}
		if boot := n.ReadySince.Sub(n.server.CreatedAt); boot > 0 && boot < longest {
			took, newest = boot, n.Created
		}
	}
	return took.Seconds()
}
