package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
	"elasticd.io/elasticd/autoscaler/task"
	"elasticd.io/elasticd/tsm"
)

const (
	// starvedAfter is how long a job may have nothing running before a node is left to empty for it.
	starvedAfter = 5 * time.Minute
	// mostRaise bounds the priority that a job gains from tasks that hosts have failed.
	mostRaise = 10
)

// queue shares the free room between the jobs that have not ended.
type queue struct {
	*nodePlanner
	jobs []*allotment
	// used is the CPU that each namespace's tasks request.
	used map[string]int64
	// reserved are the nodes that are left to empty, and for whom.
	reserved map[*fit.Node]*allotment
	boot     float64
}

func newQueue(p *nodePlanner, ranking *Ranking, jobs []*job) *queue {
	q := &queue{nodePlanner: p, used: map[string]int64{}, reserved: map[*fit.Node]*allotment{}, boot: p.bootSeconds()}
	for _, j := range jobs {
		for _, t := range j.active {
			q.used[j.Namespace] += j.Shape.Requests.MilliCPU
			if n := p.byName[t.Node]; t.State == task.Launching && n != nil && n.fit != nil {
				p.cluster.Add(j.Shape, n.fit)
				p.claimed[n.fit] = true
			}
		}
		if j.holdup == nil {
			q.jobs = append(q.jobs, newAllotment(q, j, ranking.HostsFor(j.Namespace)))
		}
	}
	return q
}

func (q *queue) serve() {
	q.jobs = slices.DeleteFunc(q.jobs, func(a *allotment) bool { return !a.partition() })
	for _, a := range q.jobs {
		a.choose()
	}
	slices.SortStableFunc(q.jobs, func(a, b *allotment) int {
		return cmp.Or(cmp.Compare(b.priority(), a.priority()), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	q.reserve()
	for turns := slices.Clone(q.jobs); len(turns) > 0; {
		// The first of the least served namespace is its most urgent.
		next := slices.MinFunc(turns, func(a, b *allotment) int { return cmp.Compare(q.used[a.Namespace], q.used[b.Namespace]) })
		if !next.launchOne() {
			turns = slices.DeleteFunc(turns, func(a *allotment) bool { return a == next })
		}
	}
	for _, a := range q.jobs {
		a.rerunStraggler()
		a.askForVMs()
	}
}

// priority rises by one for each minute without a start, and for each task that a host has failed.
func (a *allotment) priority() float64 {
	raise := 0
	for _, part := range a.parts {
		for _, node := range part.failedOn {
			if at, open := a.places[node]; open && a.hosts[at].Faulty() {
				raise++
			}
		}
	}
	return float64(min(a.Spec.Priority, a.MostPriority)) + float64(min(raise, mostRaise)) + a.now.Sub(a.idleSince).Minutes()
}

// reserve keeps small tasks from taking, for ever, each bit of room that a large one needs all of.
func (q *queue) reserve() {
	for _, a := range q.jobs {
		if len(a.todo) == 0 || len(a.active) > 0 || len(a.wanted) > 0 || q.now.Sub(a.idleSince) < starvedAfter || a.allowance() < 1 {
			continue
		}
		needs := a.Shape.Requests
		for _, n := range q.nodes {
			if room := n.fit; slices.Contains(q.open, room) && q.reserved[room] == nil && room.Suits(a.Shape) && q.couldEmpty(n, needs) {
				q.reserved[room] = a
				break
			}
		}
	}
}

// couldEmpty is true if the node would have the room once the tasks on it had ended.
func (q *queue) couldEmpty(n *node, needs fit.Resources) bool {
	free := n.fit.Free
	for _, a := range q.jobs {
		for _, t := range a.active {
			if t.Node == n.Name {
				free = free.Plus(a.Shape.Requests, 1)
			}
		}
	}
	return free.MilliCPU >= needs.MilliCPU && free.Memory >= needs.Memory
}

// allowance is how many more tasks the job's own limit, its namespace's cap and its quota allow.
func (a *allotment) allowance() int {
	allowed, _ := a.limit()
	return allowed
}

func (a *allotment) limit() (int, *Cause) {
	allowed, cause := int(a.Spec.MaxParallel)-len(a.active), Because("AtMaxParallel", "it has its maxParallel of %s", counted(a.Spec.MaxParallel, "task"))
	if capped := int((a.MilliCPU - a.used[a.Namespace]) / max(a.Shape.Requests.MilliCPU, 1)); a.MilliCPU >= 0 && capped < allowed {
		allowed, cause = capped, Because("NamespaceCap", "the jobs of namespace %s may request %dm of CPU, and have %dm", a.Namespace, a.MilliCPU, a.used[a.Namespace])
	}
	unseen := 0
	for _, t := range a.active {
		if t.State == task.Launching {
			unseen++
		}
	}
	if a.Quota != "" && a.QuotaRoom-unseen < allowed {
		allowed, cause = a.QuotaRoom-unseen, Because("ResourceQuota", "ResourceQuota %s admits no more of its pods", a.Quota)
	}
	return max(allowed, 0), cause
}

// launchOne starts the next task on the best of the hosts that the job wants. It is false if it cannot.
func (a *allotment) launchOne() bool {
	for i, partition := range a.todo {
		if len(a.wanted) == 0 || a.allowance() < 1 {
			return false
		}
		avoided := a.avoidedBy(partition)
		at := tsm.Pick(a.hosts, WeightsOf(a.Spec.Placement), a.driver, a.now, func(at int) bool {
			// A retry takes any other host, since the one that the job wants may be the one that failed it.
			return (a.wanted[at] > 0 || len(avoided) > 0 && a.usable(at)) && !slices.Contains(avoided, a.hosts[at].Name) && a.hasRoom(at)
		})
		if at >= 0 {
			a.todo = slices.Delete(a.todo, i, i+1)
			a.launch(partition, at, Because("Placed", "%s", a.describe(at)))
			return true
		}
		if len(avoided) == 0 {
			return false
		}
	}
	return false
}

// avoidedBy lists the hosts that have failed a partition, unless there is no other.
func (a *allotment) avoidedBy(partition task.Partition) []string {
	if part := a.parts[partition]; part != nil {
		for at, host := range a.hosts {
			if a.usable(at) && (a.hasRoom(at) || a.runsOn(host.Name)) && !slices.Contains(part.failedOn, host.Name) {
				return part.failedOn
			}
		}
	}
	return nil
}

func (a *allotment) runsOn(node string) bool {
	return slices.ContainsFunc(a.active, func(t task.Task) bool { return t.Node == node })
}

func (a *allotment) hasRoom(at int) bool {
	return cmp.Or(a.reserved[a.open[at]], a) == a && a.cluster.Refusal(a.Shape, a.open[at]) == ""
}

func (a *allotment) describe(at int) string {
	host := a.hosts[at]
	return fmt.Sprintf("on %s, which scores %.2f and has an ability of %.2f", host.Name, host.Score(WeightsOf(a.Spec.Placement)), host.Ability())
}

func (a *allotment) launch(partition task.Partition, at int, why *Cause) {
	part, room := a.part(partition), a.open[at]
	part.attempts, part.active = part.attempts+1, part.active+1
	id := task.ID{Partition: partition, Attempt: part.attempts}
	why.Message = fmt.Sprint("task ", id, " ", why.Message)
	a.plan.Launch = append(a.plan.Launch, Launch{id, room.Name, why.Decide(v1alpha1.StartTask, a.subject())})
	a.active = append(a.active, task.Task{Record: task.Record{ID: id, Node: room.Name, Created: a.now, State: task.Launching}})
	a.cluster.Add(a.Shape, room)
	a.claimed[room], a.used[a.Namespace] = true, a.used[a.Namespace]+a.Shape.Requests.MilliCPU
	if a.wanted[at]--; a.wanted[at] <= 0 {
		delete(a.wanted, at)
	}
}
