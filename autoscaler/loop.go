// Package autoscaler is the loop: observe, plan, act.
package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/act"
	"elasticd.io/elasticd/autoscaler/observe"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/heat"
)

// Loop holds what lasts from one pass to the next.
type Loop struct {
	act.Kit
	Observer *observe.Observer
	Policies *act.Policies
	// Place hands the planner's answer to whatever drives the Migration, without blocking.
	Place func(*v1alpha1.Migration, plan.MovePlan)
	// AdmissionWorks says whether new pods are getting their sizes.
	AdmissionWorks func() bool
	// Publish hands the webhook the hosts to place pods on.
	Publish func(*plan.Ranking)
	Connect observe.Connector
	// Quota gives Nova's limits as last read, or nil.
	Quota      func() *heat.Quota
	MaxServers int
	// DryRun reports each plan and carries out none.
	DryRun bool
	// Drive keeps calling a pool's step until ctx ends, without blocking. A simulation steps the pools itself.
	Drive func(ctx context.Context, pool *act.Pool)

	memory     plan.Memory
	pools      map[types.UID]drivenPool
	untainting atomic.Bool
}

type drivenPool struct {
	*act.Pool
	stop context.CancelFunc
}

// Result is one pass: what was seen, and what was decided.
type Result struct {
	Snapshot plan.Snapshot
	observe.Sources
	Plan plan.Plan
}

// Pass plans once and hands the plan over. The work that it starts goes on until ctx ends.
func (l *Loop) Pass(ctx context.Context) (Result, error) {
	var pools v1alpha1.NodePoolList
	if err := l.Client.List(ctx, &pools); err != nil {
		return Result{}, fmt.Errorf("listing NodePools: %w", err)
	}
	slices.SortFunc(pools.Items, func(a, b v1alpha1.NodePool) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})

	now := l.Clock.Now()
	snapshot, sources, err := l.Observer.Snapshot(ctx, l.viewPools(ctx, pools.Items), now)
	if err != nil {
		return Result{}, fmt.Errorf("reading the cluster: %w", err)
	}
	snapshot.Quota, snapshot.MaxServers, snapshot.AdmissionWorks = l.Quota(), l.MaxServers, l.AdmissionWorks()

	result := Result{Snapshot: snapshot, Sources: sources}
	result.Plan, l.memory = plan.Next(snapshot, l.memory, now)

	for _, unserved := range result.Plan.Unserved {
		pod := unserved.Pod
		l.Journal.Mention(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}, unserved.Decision)
	}
	if l.DryRun {
		l.rehearse(result, pools.Items)
	} else {
		l.carryOut(ctx, result, pools.Items)
	}
	return result, nil
}

// viewPools keeps one driver for each NodePool. Of two pools that list one stack, the older drives it.
func (l *Loop) viewPools(ctx context.Context, objects []v1alpha1.NodePool) (views []plan.Pool) {
	gone := l.pools
	l.pools = map[types.UID]drivenPool{}
	owners := map[string]string{}
	for i := range objects {
		object := &objects[i]
		pool, known := gone[object.UID]
		delete(gone, object.UID)
		var conflict *plan.Cause
		for _, stack := range object.Spec.Stacks {
			if owner, taken := owners[stack]; taken {
				conflict = plan.Because("Conflict", "stack %s belongs to NodePool %s; take it out of one of the two", stack, owner)
			} else {
				owners[stack] = object.Name
			}
		}
		if !known {
			pool.Pool = act.NewPool(l.Kit, l.Connect, object)
		}
		views = append(views, pool.View(object, conflict))
		if !known {
			var poolCtx context.Context
			poolCtx, pool.stop = context.WithCancel(ctx)
			l.Drive(poolCtx, pool.Pool)
		}
		l.pools[object.UID] = pool
	}
	for _, pool := range gone {
		pool.stop()
	}
	return views
}

func (l *Loop) carryOut(ctx context.Context, result Result, pools []v1alpha1.NodePool) {
	for i, decided := range result.Plan.Replicas {
		l.Policies.Apply(ctx, result.Policies[i], decided, result.Plan.Sizes[i])
	}
	for i, decided := range result.Plan.Moves {
		if decided.Decision.Action != "" {
			l.Place(result.Migrations[i], decided)
		}
	}
	for i, decided := range result.Plan.Jobs {
		l.Policies.ApplyJob(ctx, result.Snapshot.Jobs[i].ElasticJob, result.Templates[i], decided)
	}
	l.Publish(result.Plan.Ranking)
	for _, departure := range result.Plan.Departures {
		l.Policies.Depart(ctx, departure)
	}
	for i, decided := range result.Plan.Pools {
		l.pools[pools[i].UID].Submit(decided)
	}
	if len(result.Plan.Untaint) > 0 && l.untainting.CompareAndSwap(false, true) {
		go func() {
			defer l.untainting.Store(false)
			for _, name := range result.Plan.Untaint {
				if err := l.Untaint(ctx, name); err != nil {
					l.Journal.Failure(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, "lifting a stray taint", err)
				}
			}
		}()
	}
}

func (l *Loop) rehearse(result Result, pools []v1alpha1.NodePool) {
	for i, decided := range result.Plan.Replicas {
		l.Journal.Mention(result.Policies[i], decided.Decision)
		for _, resize := range result.Plan.Sizes[i].Resizes {
			l.Journal.Mention(result.Policies[i], resize.Decision)
		}
	}
	for i, decided := range result.Plan.Jobs {
		for _, launch := range decided.Launch {
			l.Journal.Mention(result.Snapshot.Jobs[i].ElasticJob, launch.Decision)
		}
	}
	for i, decided := range result.Plan.Pools {
		decisions := slices.Clone(decided.Holds)
		if decided.NotReady != nil {
			decisions = append(decisions, decided.NotReady.Decide(v1alpha1.Hold, "pool/"+pools[i].Name))
		}
		if decided.Order != nil {
			decisions = append(decisions, decided.Order.Decision)
		}
		for _, removal := range decided.Remove {
			decisions = append(decisions, removal.Decision)
		}
		for _, decision := range decisions {
			l.Journal.Mention(&pools[i], decision)
		}
	}
}
