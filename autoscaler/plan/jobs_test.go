package plan_test

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/task"
	"elasticd.io/elasticd/tsm"
)

// batchJob has tasks of 10 s that each take a whole node.
func batchJob(namespace, name string, partitions int32, changes ...func(*plan.Job)) plan.Job {
	return changed(plan.Job{
		ElasticJob: &v1alpha1.ElasticJob{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name), CreationTimestamp: metav1.NewTime(start)},
			Spec:       v1alpha1.ElasticJobSpec{Partitions: intstr.FromInt32(partitions), MaxParallel: 100, Retries: new(int32(3))},
		},
		Shape: shape(4000, 0), Caps: plan.Caps{MilliCPU: -1, MostPriority: 100},
	}, changes...)
}

// batch runs jobs second by second on nodes that never change.
type batch struct {
	snapshot plan.Snapshot
	// seconds is how long a task takes on a node, if not 10. A task fails on a node where that is below 0.
	seconds  map[string]float64
	now      time.Time
	launched []string
	ordered  int32
}

func runBatch(nodes poolBuilder, seconds map[string]float64, jobs ...plan.Job) *batch {
	b := &batch{snapshot: cluster(nodes).Snapshot, seconds: seconds, now: start}
	b.snapshot.Jobs = jobs
	for ; b.now.Sub(start) < 15*time.Minute && slices.ContainsFunc(jobs, func(j plan.Job) bool { return !j.Status.Phase.Ended() }); b.now = b.now.Add(time.Second) {
		b.observe()
		decided, _ := plan.Next(b.snapshot, plan.Memory{}, b.now)
		if order := decided.Pools[0].Order; order != nil {
			b.ordered = max(b.ordered, order.Count)
		}
		for i, each := range decided.Jobs {
			job := &jobs[i]
			job.Status = each.Status
			job.Tasks = slices.DeleteFunc(job.Tasks, func(t task.Task) bool {
				return slices.ContainsFunc(each.Stop, func(stopped task.Task) bool { return stopped.ID == t.ID })
			})
			for _, launch := range each.Launch {
				job.Tasks = append(job.Tasks, task.Task{Record: task.Record{ID: launch.ID, Node: launch.Node, Created: b.now, State: task.Running}})
				b.launched = append(b.launched, fmt.Sprint(job.Name, ":", launch.ID, "@", launch.Node))
			}
		}
	}
	return b
}

func (b *batch) observe() {
	b.snapshot.Outcomes = map[string][]tsm.Outcome{}
	running := map[string][]plan.Pod{}
	for _, job := range b.snapshot.Jobs {
		for i := range job.Tasks {
			t, takes := &job.Tasks[i], cmp.Or(b.seconds[job.Tasks[i].Node], 10)
			if t.State == task.Running && b.now.Sub(t.Created).Seconds() >= takes {
				if t.State, t.Ended, t.Seconds = task.Succeeded, b.now, takes; takes < 0 {
					t.State = task.Failed
				}
			}
			if t.State == task.Running {
				running[t.Node] = append(running[t.Node], pod(job.Shape, protected))
				continue
			}
			b.snapshot.Outcomes[job.Namespace] = append(b.snapshot.Outcomes[job.Namespace],
				tsm.Outcome{Host: t.Node, Batch: job.Name, Task: t.Partition.String(), Failed: t.State == task.Failed, Ended: t.Ended, Seconds: t.Seconds})
		}
	}
	for i := range b.snapshot.Nodes {
		b.snapshot.Nodes[i].Pods = running[b.snapshot.Nodes[i].Name]
	}
}

func fixed(names ...string) poolBuilder {
	var nodes []vmBuilder
	for _, name := range names {
		nodes = append(nodes, vm(name))
	}
	return pool("a", nodes...).between(int32(len(names)), int32(len(names)))
}

func TestTasksStartInTheRightOrderAndPlace(t *testing.T) {
	steps := func(j *plan.Job) { j.Spec.Before, j.Spec.After = &v1alpha1.Step{}, &v1alpha1.Step{} }
	urgent := func(j *plan.Job) { j.Spec.Priority = 5 }
	for name, c := range map[string]struct {
		batch *batch
		want  string
	}{
		"steps come before and after": {runBatch(fixed("n", "m"), nil, batchJob("a", "j", 2, steps)), "[j:before-1@m j:1-1@m j:2-1@n j:after-1@m]"},
		"priority within a namespace": {runBatch(fixed("n"), nil, batchJob("a", "low", 1), batchJob("a", "high", 2, urgent)), "[high:1-1@n high:2-1@n low:1-1@n]"},
		"unless the operator caps it": {
			runBatch(fixed("n"), nil, batchJob("a", "low", 1), batchJob("a", "high", 1, urgent, func(j *plan.Job) { j.MostPriority = 0 })), "[low:1-1@n high:1-1@n]",
		},
		"fair shares between namespaces": {runBatch(fixed("n", "m"), nil, batchJob("a", "high", 2, urgent), batchJob("b", "other", 1)), "[high:1-1@m other:1-1@n high:2-1@m]"},
		"a dependent job waits": {
			runBatch(fixed("n", "m"), nil, batchJob("a", "second", 1, func(j *plan.Job) { j.Spec.DependsOn = []string{"first"} }), batchJob("a", "first", 1)), "[first:1-1@m second:1-1@m]",
		},
		"a retry goes elsewhere, and a failing host is shunned": {
			runBatch(fixed("bad", "n"), map[string]float64{"bad": -1}, batchJob("a", "j", 4)), "[j:1-1@bad j:2-1@n j:3-1@bad j:1-2@n j:3-2@n j:4-1@n]",
		},
		"a slow host is spared the last task": {runBatch(fixed("n", "slow"), map[string]float64{"slow": 35}, batchJob("a", "j", 6)), "[j:1-1@n j:2-1@slow j:3-1@n j:4-1@n j:5-1@n j:6-1@n]"},
		"a straggler is run again": {
			runBatch(fixed("n", "slow"), map[string]float64{"slow": 500}, batchJob("a", "j", 2, func(j *plan.Job) { j.Spec.RerunStragglers = true })), "[j:1-1@n j:2-1@slow j:2-2@n]",
		},
	} {
		if got := fmt.Sprint(c.batch.launched); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		for _, job := range c.batch.snapshot.Jobs {
			if job.Status.Phase != v1alpha1.JobSucceeded {
				t.Errorf("%s: %s is %s: %v", name, job.Name, job.Status.Phase, job.Status.Decision)
			}
		}
	}
}

func TestNoJobStarves(t *testing.T) {
	flood := batchJob("a", "flood", 2000, func(j *plan.Job) { j.Spec.Priority, j.Shape = 3, shape(1000, 0) })
	// Its tasks end at different times, so the node never empties by itself.
	flood.Status.Partitions, flood.Tasks = 2000, []task.Task{{Record: task.Record{ID: task.ID{Partition: 1, Attempt: 1}, Node: "n", Created: start.Add(-5 * time.Second), State: task.Running}}}
	small, large := batchJob("a", "small", 1, func(j *plan.Job) { j.Shape = shape(1000, 0) }), batchJob("b", "large", 1)
	runBatch(fixed("n"), nil, flood, small, large)
	if small.Status.Phase != v1alpha1.JobSucceeded || large.Status.Phase != v1alpha1.JobSucceeded {
		t.Errorf("the job of low priority is %s, and the one that needs a whole node %s", small.Status.Phase, large.Status.Phase)
	}
}

func TestVMsAreOrderedOnlyIfTheyWouldHelp(t *testing.T) {
	work := func(d time.Duration) func(*plan.Job) { return func(j *plan.Job) { j.Spec.Work = duration(d) } }
	for name, c := range map[string]struct {
		nodes poolBuilder
		job   plan.Job
		want  int32
	}{
		"from zero":          {pool("a"), batchJob("a", "j", 3, work(time.Hour)), 3},
		"for short tasks":    {pool("a"), batchJob("a", "j", 3, work(30*time.Second)), 1},
		"over by their boot": {pool("a", vm("n")), batchJob("a", "j", 6, work(time.Minute)), 0},
		"within a cap":       {pool("a"), batchJob("a", "j", 9, work(9*time.Hour), func(j *plan.Job) { j.MilliCPU = 8000 }), 2},
		"within a quota":     {pool("a"), batchJob("a", "j", 9, work(9*time.Hour), func(j *plan.Job) { j.Quota, j.QuotaRoom = "q", 4 }), 4},
		"not when held":      {pool("a"), batchJob("a", "j", 3, func(j *plan.Job) { j.Spec.DependsOn = []string{"absent"} }), 0},
	} {
		if got := runBatch(c.nodes, nil, c.job).ordered; got != c.want {
			t.Errorf("%s: got %d, want %d", name, got, c.want)
		}
	}
}
