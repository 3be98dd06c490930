package plan

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
	"elasticd.io/elasticd/autoscaler/task"
	"elasticd.io/elasticd/tsm"
)

// Until something is known, a job is taken to keep each slot busy this long, and a pod to take this long to start and end.
const assumedSeconds, assumedStartup = 120, 3

// allotment works out which hosts one job's tasks should go to.
type allotment struct {
	*job
	*queue
	// hosts are in the order of open, and places gives the place of each by its name.
	hosts  []tsm.Host
	places map[string]int
	driver tsm.Locale
	// cost is that of one partition. It is a guess unless known.
	cost  tsm.Cost
	known bool
	// shunsFaulty is true if it has a host that is not.
	shunsFaulty bool
	// wanted counts the tasks that should start now on each host.
	wanted map[int]int
}

func newAllotment(q *queue, j *job, hosts []tsm.Host) *allotment {
	a := &allotment{job: j, queue: q, hosts: hosts, places: make(map[string]int, len(hosts)), wanted: map[int]int{}}
	for at, host := range hosts {
		a.places[host.Name] = at
		a.shunsFaulty = a.shunsFaulty || WeightsOf(j.Spec.Placement).Ease > 0 && !host.Faulty() && (a.hasRoom(at) || a.runsOn(host.Name))
	}
	// Tasks stay near the first, which may have staged their inputs.
	if len(j.Tasks) > 0 && q.byName[j.Tasks[0].Node] != nil {
		a.driver = LocaleOf(q.byName[j.Tasks[0].Node].Labels)
	}
	a.estimate()
	return a
}

func (a *allotment) usable(at int) bool { return !a.shunsFaulty || !a.hosts[at].Faulty() }

func (a *allotment) slotOn(node string) tsm.Slot {
	if at, open := a.places[node]; open {
		return tsm.Slot{Ability: a.hosts[at].Ability(), Measured: a.hosts[at].Measured()}
	}
	return tsm.Slot{Ability: 1}
}

// measured is the mean cost of a job's partitions that have succeeded.
func (a *allotment) measured(tasks []task.Task) (mean tsm.Cost, some bool) {
	count := 0.0
	for _, t := range tasks {
		if t.State == task.Succeeded && t.Seconds > 0 && t.Partition != task.Before && t.Partition != task.After {
			mean.Work += t.Seconds * a.slotOn(t.Node).Ability
			mean.Startup += max(t.Ended.Sub(t.Created).Seconds()-t.Seconds, 0)
			count++
		}
	}
	return tsm.Cost{Work: mean.Work / count, Startup: mean.Startup / count}, count > 0
}

// whole is the cost of all the work as one task: as the spec says, or as the latest like job measured.
func (a *allotment) whole() (cost tsm.Cost, known bool) {
	cost.Startup = assumedStartup
	var latest v1alpha1.ElasticJobStatus
	for _, other := range a.snapshot.Jobs {
		if other.Namespace != a.Namespace || other.Recipe != a.Recipe || other.Status.Phase != v1alpha1.JobSucceeded || other.Status.Ended.Before(&latest.Ended) {
			continue
		}
		if each, some := a.measured(other.Tasks); some {
			cost, known, latest = tsm.Cost{Work: each.Work * float64(other.Status.Partitions), Startup: each.Startup}, true, other.Status
		}
	}
	if stated := a.Spec.Work.Seconds(); stated > 0 {
		cost.Work, known = stated, true
	}
	return cost, known
}

func (a *allotment) estimate() {
	if a.cost, a.known = a.measured(a.Tasks); a.known {
		return
	}
	a.cost, a.known = a.whole()
	if a.cost.Work /= float64(max(a.Status.Partitions, 1)); !a.known {
		a.cost.Work = assumedSeconds
	}
}

// remaining is how long a task should still take. One that is overdue is taken to need as long again as it is late.
func (a *allotment) remaining(t task.Task) float64 {
	return math.Abs(a.cost.On(a.slotOn(t.Node)) - a.now.Sub(t.Created).Seconds())
}

// slots lists the free ones that the job may use, and then those of its own tasks. Hosts has the place of every free one.
func (a *allotment) slots() (slots []tsm.Slot, hosts []int) {
	defer a.cluster.Mark()()
	for at := range a.hosts {
		for count := 0; count < int(a.Spec.MaxParallel) && a.usable(at) && a.hasRoom(at); count++ {
			a.cluster.Add(a.Shape, a.open[at])
			hosts = append(hosts, at)
		}
	}
	// Of more slots than the job may use, it keeps the fastest.
	slices.SortStableFunc(hosts, func(x, y int) int { return cmp.Compare(a.hosts[y].Ability(), a.hosts[x].Ability()) })
	for _, at := range hosts[:min(len(hosts), max(int(a.Spec.MaxParallel)-len(a.active), 0))] {
		slots = append(slots, a.slotOn(a.hosts[at].Name))
	}
	for _, t := range a.active {
		slot := a.slotOn(t.Node)
		// A task that is late shows that its host is no faster than this.
		if elapsed := a.now.Sub(t.Created).Seconds() - a.cost.Startup; a.known && elapsed > 0 {
			slot.Ability = min(slot.Ability, a.cost.Work/elapsed)
		}
		slot.FreeIn = a.remaining(t)
		slots = append(slots, slot)
	}
	return slots, hosts
}

// partition fixes the number of partitions. It is false until that is in the status, so a restart cannot change it.
func (a *allotment) partition() bool {
	if a.Status.Partitions > 0 {
		return true
	}
	if fixed := a.Spec.Partitions; fixed.Type == intstr.Int {
		a.plan.Status.Partitions, a.holdup = fixed.IntVal, Because("Partitioned", "it has %s", counted(fixed.IntVal, "partition"))
		return false
	}
	if slices.ContainsFunc(a.pools, func(p *pool) bool { return p.Loading }) {
		a.holdup = Because(Starting, "reading the pools")
		return false
	}
	slots, _ := a.slots()
	slots = append(slots, slices.Repeat([]tsm.Slot{{Ability: 1, FreeIn: a.boot}}, a.slotsToCome())...)
	if len(slots) == 0 {
		// Others' tasks hold all the room, and it will come free.
		slots = slices.Repeat([]tsm.Slot{{Ability: 1}}, max(1, a.slotsOfOthers()))
	}
	slots = slots[:min(len(slots), int(a.Spec.MaxParallel))]
	if each := max(a.Shape.Requests.MilliCPU, 1); a.MilliCPU >= 0 {
		slots = slots[:min(len(slots), max(1, int(a.MilliCPU/each)))]
	}
	whole, known := a.whole()
	if !known {
		whole.Work = assumedSeconds * float64(len(slots))
	}
	count := tsm.Partitions(slots, whole, v1alpha1.MostPartitions)
	a.plan.Status.Partitions = int32(count)
	a.holdup = Because("Partitioned", "%s for %s, %.0f s of work (%s) and %.1f s to start a task",
		counted(count, "partition"), counted(len(slots), "slot"), whole.Work, map[bool]string{true: "known", false: "a guess"}[known], whole.Startup)
	return false
}

// slotsToCome counts those on the VMs that are booting, or that the pools could add.
func (a *allotment) slotsToCome() (count int) {
	defer a.cluster.Mark()()
	fill := func(room *fit.Node) (slots int) {
		for ; slots < int(a.Spec.MaxParallel) && a.cluster.Refusal(a.Shape, room) == ""; slots++ {
			a.cluster.Add(a.Shape, room)
		}
		return slots
	}
	for _, room := range a.coming {
		count += fill(room)
	}
	for _, pool := range a.pools {
		if a.cannotGrow(pool) == nil {
			count += fill(a.imagine(pool)) * int(pool.Spec.Max-pool.plan.Servers)
		}
	}
	return min(count, int(a.Spec.MaxParallel))
}

func (a *allotment) slotsOfOthers() (count int) {
	for _, room := range a.open {
		if room.Suits(a.Shape) {
			count += int(room.Allocatable.MilliCPU / max(a.Shape.Requests.MilliCPU, 1))
		}
	}
	return count
}

// choose finds the free slots that should take a task now: those that would finish one before any other could.
func (a *allotment) choose() {
	slots, hosts := a.slots()
	allocation := tsm.Allocate(slots, len(a.todo), a.cost)
	a.plan.Status.Fitness = math.Round(1e4*allocation.Fitness()) / 1e4
	// A slot is as good as the slowest that was given a task if it is within the noise of measuring.
	const noise = 0.9
	slowest := math.Inf(1)
	for i := range len(slots) - len(a.active) {
		if allocation.Tasks[i] > 0 {
			slowest = min(slowest, slots[i].Ability)
		}
	}
	for _, at := range hosts {
		if a.hosts[at].Ability() >= noise*slowest || !a.known || !ptr.Deref(a.Spec.Balance, true) {
			a.wanted[at]++
		}
	}
}

// rerunStraggler starts a second copy of the task that most would gain, once there is nothing else to start.
func (a *allotment) rerunStraggler() {
	if !a.Spec.RerunStragglers || !a.known || len(a.todo)+len(a.plan.Launch) > 0 || a.allowance() < 1 {
		return
	}
	_, hosts := a.slots()
	for _, at := range slices.Compact(hosts) {
		var worst task.Task
		longest := 1.1 * a.cost.On(a.slotOn(a.hosts[at].Name))
		for _, t := range a.active {
			if part := a.part(t.Partition); part.active == 1 && t.Partition != task.Before && t.Partition != task.After &&
				t.Node != a.hosts[at].Name && !slices.Contains(part.failedOn, a.hosts[at].Name) && a.remaining(t) > longest {
				worst, longest = t, a.remaining(t)
			}
		}
		if worst.Node != "" {
			a.launch(worst.Partition, at, Because("Straggler", "%s, since task %s on %s may need %.0f s more", a.describe(at), worst.ID, worst.Node, longest))
			return
		}
	}
}

// askForVMs adds to the waiting pods one for each slot that would come in time to help.
func (a *allotment) askForVMs() {
	if len(a.todo) == 0 {
		return
	}
	allowed, limit := a.limit()
	slots, _ := a.slots()
	count := min(tsm.SlotsWorthAdding(slots, len(a.todo), a.cost, a.boot), allowed)
	switch {
	case allowed == 0:
		a.holdup = limit
	case len(a.active) == 0:
		a.holdup = Because("NoRoom", "waiting for room for a task (%s)%s", a.Shape.Requests, a.whyNoVM())
	}
	if count == 0 {
		return
	}
	// Other jobs of the namespace must not order VMs for the same share of its cap.
	a.used[a.Namespace] += int64(count) * a.Shape.Requests.MilliCPU
	group := &podGroup{shape: a.Shape, count: count, reason: "QueuedTasks", what: func(count int) string {
		return fmt.Sprintf("%s of ElasticJob %s in %s", counted(count, "task"), a.Name, a.Namespace)
	}}
	a.placeGroup(group, a.coming)
	a.waiting = append(a.waiting, group)
}

func (a *allotment) whyNoVM() (text string) {
	for _, pool := range a.pools {
		refusal, cause := a.refusalOfNewNode(pool, a.Shape), a.cannotGrow(pool)
		switch {
		case refusal == "" && (cause == nil || pool.plan.Booting > 0):
			return ", on a new VM of pool " + pool.Name
		case refusal == "":
			return fmt.Sprintf("; pool %s cannot grow: %s", pool.Name, cause.Message)
		case len(text) < 500:
			text += fmt.Sprintf("; a VM of pool %s would not do: %s", pool.Name, refusal)
		}
	}
	return text
}
