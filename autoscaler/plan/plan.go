// Package plan decides how many pods there should be, how large, and on how many VMs. It does no I/O and reads no clock.
package plan

import (
	"cmp"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"elasticd.io/elasticd/api/v1alpha1"
)

// Plan is everything decided in one pass.
type Plan struct {
	// Sizes and Replicas are in the order of the snapshot's Workloads, and Pools, Moves and Jobs in that of their namesakes.
	Sizes      []SizePlan
	Replicas   []ReplicaPlan
	Pools      []PoolPlan
	Moves      []MovePlan
	Jobs       []JobPlan
	Departures []Departure
	Ranking    *Ranking
	// Unserved are the pending pods that no VM is ordered for.
	Unserved []Unserved
	// Untaint are the nodes whose removal taint no recorded removal owns.
	Untaint []string
}

// ReplicaPlan is the decision for one policy.
type ReplicaPlan struct {
	From, To int32
	// Idlest are the pods that a scale-in should take, by name.
	Idlest   []string
	Decision v1alpha1.Decision
	Health
}

// PoolPlan is the decisions for one pool.
type PoolPlan struct {
	Order   *v1alpha1.Order
	Remove  []v1alpha1.Removal
	Cancel  []Cancellation
	Backoff *v1alpha1.Backoff
	Holds   []v1alpha1.Decision

	Servers, Booting int32
	SeenNode         *v1alpha1.SeenNode
	Health
}

// Cancellation calls off the removal of a node.
type Cancellation struct {
	Node     string
	Decision v1alpha1.Decision
}

// Unserved says why a pod gets no VM. One pod stands for all of its shape.
type Unserved struct {
	Pod      Pod
	Decision v1alpha1.Decision
}

// Health is what an object's conditions report. Both are nil when all is well.
type Health struct{ NotReady, Degraded *Cause }

// Cause is a stable code and an explanation.
type Cause struct{ Reason, Message string }

// Starting is the reason of a problem that ends once the daemon has had a first look. It is not worth reporting.
const Starting = "Starting"

// Unscaled is the reason given for the count of a policy with no replicas section.
const Unscaled = "Unscaled"

// Because makes a Cause.
func Because(reason, format string, figures ...any) *Cause {
	return &Cause{reason, fmt.Sprintf(format, figures...)}
}

// Decide records an action, or a hold, with this cause.
func (c *Cause) Decide(action v1alpha1.Action, subject string) v1alpha1.Decision {
	return v1alpha1.Decision{Action: action, Subject: subject, Reason: c.Reason, Message: c.Message}
}

// Memory is what one pass tells the next. Losing it delays decisions and never hastens a removal.
type Memory struct {
	workloads map[types.UID]workloadMemory
	timers    map[timer]time.Time
}

// Next plans one pass. It changes neither the snapshot nor the memory that it is given.
func Next(snapshot Snapshot, memory Memory, now time.Time) (Plan, Memory) {
	var plan Plan
	next := Memory{workloads: make(map[types.UID]workloadMemory, len(snapshot.Workloads))}
	nodes := newNodePlanner(snapshot, memory.timers, now)

	plan.Moves = nodes.planMoves()
	plan.Ranking = nodes.rank()
	for _, workload := range snapshot.Workloads {
		var size SizePlan
		if workload.Sizing != nil && workload.Problem == nil {
			size = nodes.planSize(workload, memory.workloads[workload.UID])
			if workload.Sizing.Spec.Mode != v1alpha1.SizeRecommend {
				nodes.applySizes(workload, &size)
			}
		}
		plan.Sizes = append(plan.Sizes, size)

		replicas, remembered := planReplicas(workload, memory.workloads[workload.UID], now)
		if replicas.To < replicas.From {
			replicas.Idlest = idlest(workload.Replicas, int(replicas.To), nodes.keenToEmpty)
		}
		replicas.Degraded = cmp.Or(replicas.Degraded, nodes.placementTrouble(workload))
		nodes.expect(workload, &replicas)
		plan.Replicas = append(plan.Replicas, replicas)
		next.workloads[workload.UID] = remembered
	}

	nodes.plan(&plan)
	next.timers = nodes.timers.running
	return plan, next
}

func clockTime(t time.Time) string { return t.UTC().Format("15:04:05Z") }

// counted gives "1 pod" or "2 pods".
func counted[N int | int32](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
