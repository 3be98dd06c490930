package plan

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
	"elasticd.io/elasticd/heat"
)

// With more nodes unready than this, the fault is probably not theirs.
const (
	toleratedUnready      = 3
	toleratedUnreadyShare = 0.45
)

// nodePlanner is the working state of one pass over the nodes.
type nodePlanner struct {
	snapshot Snapshot
	now      time.Time
	timers   timers

	cluster *fit.Cluster
	pools   []*pool
	nodes   []*node
	byName  map[string]*node
	// open are the nodes that can take pods, fullest first so that empty ones stay empty. coming
	// are the VMs that are booting or ordered.
	open, coming []*fit.Node
	// claimed are the nodes that this pass has found a pod for.
	claimed map[*fit.Node]bool
	// waiting are the pods that have no place yet.
	waiting []*podGroup
	quota   heat.Quota
	// quotaShares says how much of each ResourceQuota's room this pass has given to new replicas.
	quotaShares map[string]float64
	// budgetsInUse are the PodDisruptionBudgets, by namespace and name, of which a pod is moving.
	budgetsInUse map[string]bool
	// imagined numbers the nodes that do not exist yet.
	imagined int
}

// node is a real node and what this pass has worked out about it.
type node struct {
	Node
	fit *fit.Node
	// pool and server are nil for a node that is not ours.
	pool    *pool
	server  *server
	removal *v1alpha1.Removal
	// requested is the share that the node's own pods request, before any is placed by this pass.
	requested float64
	spares    []*fit.Shape
	// vacated is true once this pass has found other places for all of its pods.
	vacated bool
}

func newNodePlanner(snapshot Snapshot, before map[timer]time.Time, now time.Time) *nodePlanner {
	p := &nodePlanner{
		snapshot:     snapshot,
		now:          now,
		timers:       timers{before, map[timer]time.Time{}, now},
		cluster:      fit.NewCluster(),
		byName:       make(map[string]*node, len(snapshot.Nodes)),
		claimed:      map[*fit.Node]bool{},
		quotaShares:  map[string]float64{},
		budgetsInUse: map[string]bool{},
		quota:        heat.Quota{Instances: -1, VCPUs: -1, MemoryMiB: -1},
	}
	if snapshot.Quota != nil {
		p.quota = *snapshot.Quota
	}
	for _, seen := range snapshot.Nodes {
		p.byName[seen.Name] = &node{Node: seen}
		p.nodes = append(p.nodes, p.byName[seen.Name])
	}
	p.surveyPools()
	p.modelNodes()
	p.modelComingVMs()
	return p
}

func (p *nodePlanner) plan(plan *Plan) {
	switch unhealthy := p.clusterUnhealthy(); {
	case slices.ContainsFunc(p.snapshot.Pools, func(pool Pool) bool { return pool.Loading }):
		// VMs that an unread pool is already booting would be ordered again from another.
		p.planJobs(plan)
	case unhealthy != nil:
		p.planJobs(plan)
		p.holdEverything(unhealthy)
	default:
		p.removeBrokenServers()
		p.placePending(plan)
		p.planJobs(plan)
		p.recheckRemovals()
		p.shedSurplus()
		p.grow(plan)
		p.shrink()
		plan.Departures = p.departures()
	}
	for _, pool := range p.pools {
		plan.Pools = append(plan.Pools, pool.plan)
	}
	for _, node := range p.nodes {
		if node.removal == nil && slices.ContainsFunc(node.Taints, IsRemovalTaint) {
			plan.Untaint = append(plan.Untaint, node.Name)
		}
	}
}

// IsRemovalTaint says whether a taint is the one that elasticd sets.
func IsRemovalTaint(taint corev1.Taint) bool { return taint.Key == v1alpha1.RemovalTaint }

func (p *nodePlanner) modelNodes() {
	var open []*node
	for _, node := range p.nodes {
		if node.server != nil && node.server.state == booting {
			continue
		}
		var poolName string
		if node.pool != nil {
			poolName = node.pool.Name
		}
		// The removal taint is left out because closing the node stands for it, and can be undone.
		taints := slices.DeleteFunc(slices.Clone(node.Taints), IsRemovalTaint)
		node.fit = fit.NewNode(node.Name, poolName, node.Labels, taints, fit.ResourcesOf(node.Allocatable))
		p.cluster.AddNode(node.fit)
		for _, pod := range node.Pods {
			if pod.Role != Expendable && pod.Role != Leaving {
				p.cluster.Add(pod.Shape, node.fit)
			}
		}
		node.requested = node.fit.Requested()
		doomed := node.leaving() || node.server != nil && (node.server.state == leaving || node.server.state == broken)
		if node.Ready == corev1.ConditionTrue && !doomed {
			open = append(open, node)
		}
	}
	slices.SortFunc(open, func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.requested, a.requested), cmp.Compare(a.Name, b.Name))
	})
	for _, node := range open {
		p.open = append(p.open, node.fit)
	}
}

func (n *node) leaving() bool { return n.removal != nil && n.removal.Phase != v1alpha1.Cancelling }

func (n *node) subject() string { return "node/" + n.Name }

// modelComingVMs counts booting VMs as capacity, so that a pending pod buys one VM only.
func (p *nodePlanner) modelComingVMs() {
	for _, pool := range p.pools {
		for range pool.plan.Booting {
			p.coming = append(p.coming, p.imagine(pool))
		}
		p.spendQuota(pool, pool.unbuilt)
	}
}

func (p *nodePlanner) clusterUnhealthy() *Cause {
	unready := 0
	for _, node := range p.nodes {
		if node.Ready != corev1.ConditionTrue && !node.leaving() && (node.server == nil || node.server.state == unhealthy) {
			unready++
		}
	}
	if unready > toleratedUnready && float64(unready) > toleratedUnreadyShare*float64(len(p.nodes)) {
		return Because("ClusterUnhealthy", "%d of %d nodes are unready, so no VM is added or removed until they recover", unready, len(p.nodes))
	}
	return nil
}

func (p *nodePlanner) holdEverything(cause *Cause) {
	for _, pool := range p.pools {
		pool.plan.Degraded = cause
		pool.hold(pool.subject(), cause)
	}
	for _, node := range p.nodes {
		if node.cancellable() {
			node.cancel(cause)
		}
	}
}

// keenToEmpty is higher for a node that is nearer to being removable, and 0 for one that never is.
func (p *nodePlanner) keenToEmpty(name string) float64 {
	node := p.byName[name]
	if node == nil || node.pool == nil || node.blocker(true) != "" {
		return 0
	}
	return 2 - min(node.requested, 1)
}
