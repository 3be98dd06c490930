package plan

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
	"elasticd.io/elasticd/autoscaler/task"
)

const (
	// mostLosses bounds the attempts at one partition that cost no retry.
	mostLosses = 20
	// podPatience is how long a task may have no pod before its job stops making more.
	podPatience = 15 * time.Second
	// stopPatience is how long the last step waits for a straggler to stop. One on a dead node never does.
	stopPatience = time.Minute
)

const (
	// Running is the reason of a job that waits for nothing.
	Running = "Running"
	// AwaitingPolicy is that of one whose policy is to be made.
	AwaitingPolicy = "AwaitingPolicy"
)

// Job is an ElasticJob and its tasks.
type Job struct {
	*v1alpha1.ElasticJob
	Tasks []task.Task
	// Recipe is the same for jobs whose containers do the same work.
	Recipe string
	// Invalid fails the job, and Hold only keeps it from starting tasks.
	Invalid, Hold *Cause
	// Shape is that of its next pod. Quota, if set, leaves room for only QuotaRoom more.
	Shape     *fit.Shape
	Quota     string
	QuotaRoom int
	Caps
}

// Caps are what the operator allows a namespace's jobs. A MilliCPU below 0 is no cap.
type Caps struct {
	MilliCPU     int64
	MostPriority int32
}

// JobPlan is the decisions for one job.
type JobPlan struct {
	Status v1alpha1.ElasticJobStatus
	Launch []Launch
	// Save are the tasks that have just ended, and Stop those that are no longer wanted.
	Save, Stop []task.Task
}

// Launch starts a task.
type Launch struct {
	task.ID
	Node     string
	Decision v1alpha1.Decision
}

// job is a Job and what this pass has worked out about it.
type job struct {
	Job
	plan  JobPlan
	parts map[task.Partition]*part
	// active are the tasks that have not ended and are still wanted, and todo what may be started now.
	active []task.Task
	todo   []task.Partition
	// idleSince is when it last started a task, or was made.
	idleSince time.Time
	stopping  bool
	holdup    *Cause
}

// part sums up the attempts at one partition or step.
type part struct {
	attempts, active, failures, losses int
	done                               bool
	failedOn                           []string
	lastTrouble                        task.Task
}

func (j *job) subject() string { return "elasticjob/" + j.Namespace + "/" + j.Name }

func (j *job) part(partition task.Partition) *part {
	if j.parts[partition] == nil {
		j.parts[partition] = &part{}
	}
	return j.parts[partition]
}

// planJobs starts tasks where there is room, and adds to the waiting pods those that are worth a VM.
func (p *nodePlanner) planJobs(plan *Plan) {
	var jobs, queued []*job
	phases := map[[2]string]v1alpha1.JobPhase{}
	for _, seen := range p.snapshot.Jobs {
		phases[[2]string{seen.Namespace, seen.Name}] = seen.Status.Phase
	}
	for _, seen := range p.snapshot.Jobs {
		j := &job{Job: seen, parts: map[task.Partition]*part{}, idleSince: seen.CreationTimestamp.Time}
		seen.Status.DeepCopyInto(&j.plan.Status)
		j.tally(p.now)
		if jobs = append(jobs, j); !seen.Status.Phase.Ended() {
			j.advance(phases, p.now)
		}
		if j.plan.Status.Phase.Ended() {
			j.plan.Stop, j.plan.Status.Running = append(j.plan.Stop, j.active...), 0
		} else {
			queued = append(queued, j)
		}
	}
	if len(queued) > 0 {
		newQueue(p, plan.Ranking, queued).serve()
	}
	for _, j := range jobs {
		if !j.plan.Status.Phase.Ended() {
			j.report(p.now)
		}
		plan.Jobs = append(plan.Jobs, j.plan)
	}
}

func (j *job) tally(now time.Time) {
	status := &j.plan.Status
	var done, failures int32
	for _, t := range j.Tasks {
		part := j.part(t.Partition)
		if part.attempts = max(part.attempts, t.Attempt); t.Created.After(j.idleSince) {
			j.idleSince = t.Created
		}
		if t.Unsaved {
			j.plan.Save = append(j.plan.Save, t)
		}
		switch t.State {
		case task.Succeeded:
			if !part.done && t.Partition != task.Before && t.Partition != task.After {
				done++
			}
			part.done = true
		case task.Failed:
			failures, part.failures, part.failedOn, part.lastTrouble = failures+1, part.failures+1, append(part.failedOn, t.Node), t
		case task.Lost:
			part.losses, part.lastTrouble = part.losses+1, t
		case task.Stopping:
			j.stopping = j.stopping || now.Sub(t.Job.DeletionTimestamp.Time) < stopPatience
		}
	}
	for _, t := range j.Tasks {
		switch part := j.part(t.Partition); {
		case t.State.Ended() || t.State == task.Stopping:
		case part.done:
			j.plan.Stop, j.stopping = append(j.plan.Stop, t), true
		default:
			j.active, part.active = append(j.active, t), part.active+1
		}
	}
	if !status.Phase.Ended() {
		status.Done, status.Failures = done, failures
	}
}

// advance ends the job, or finds what it may start.
func (j *job) advance(phases map[[2]string]v1alpha1.JobPhase, now time.Time) {
	if phase, cause := j.ending(phases, now); cause != nil {
		j.plan.Status.Phase, j.plan.Status.Ended = phase, metav1.NewTime(now)
		j.plan.Status.Decision = new(cause.Decide(v1alpha1.EndJob, j.subject()))
		return
	}
	if j.holdup = j.obstacle(phases, now); j.holdup != nil {
		return
	}
	stage := []task.Partition{task.After}
	switch partitions := j.Status.Partitions; {
	case j.Spec.Before != nil && !j.part(task.Before).done:
		stage[0] = task.Before
	case j.plan.Status.Done < partitions:
		stage = stage[:0]
		for partition := range task.Partition(partitions) {
			stage = append(stage, partition+1)
		}
	case j.stopping:
		j.holdup = Because("Stopping", "waiting for a straggler to stop")
		return
	}
	j.todo = slices.DeleteFunc(stage, func(partition task.Partition) bool {
		part := j.parts[partition]
		return part != nil && (part.done || part.active > 0)
	})
}

func (j *job) ending(phases map[[2]string]v1alpha1.JobPhase, now time.Time) (v1alpha1.JobPhase, *Cause) {
	partitions, deadline := j.Status.Partitions, j.Spec.Deadline.Duration.Duration
	switch {
	case partitions > 0 && j.plan.Status.Done >= partitions && (j.Spec.After == nil || j.part(task.After).done):
		return v1alpha1.JobSucceeded, Because("Succeeded", "%s done in %s", counted(partitions, "partition"), now.Sub(j.Status.Started.Time).Round(time.Second))
	case j.Spec.Cancelled:
		return v1alpha1.JobCancelled, Because("Cancelled", "cancelled with %d of %d partitions done", j.plan.Status.Done, partitions)
	case j.Invalid != nil:
		return v1alpha1.JobFailed, j.Invalid
	case deadline > 0 && now.Sub(j.CreationTimestamp.Time) > deadline:
		return v1alpha1.JobFailed, Because("DeadlineExceeded", "%d of %d partitions were done at its deadline of %s", j.plan.Status.Done, partitions, deadline)
	}
	for _, name := range j.Spec.DependsOn {
		if phase := phases[[2]string{j.Namespace, name}]; phase == v1alpha1.JobFailed || phase == v1alpha1.JobCancelled {
			return v1alpha1.JobFailed, Because("DependencyFailed", "it depends on %s, which is %s", name, phase)
		}
	}
	for _, t := range j.Tasks {
		if part := j.part(t.Partition); !part.done && part.active == 0 && (part.failures > int(ptr.Deref(j.Spec.Retries, 0)) || part.losses > mostLosses) {
			last := part.lastTrouble
			return v1alpha1.JobFailed, Because("TaskFailed", "task %s on %s was the last of %s: %s; see elasticctl job logs %s %s",
				last.ID, last.Node, counted(part.attempts, "attempt"), last.Message, j.Name, last.ID)
		}
	}
	return "", nil
}

func (j *job) obstacle(phases map[[2]string]v1alpha1.JobPhase, now time.Time) *Cause {
	if j.DeletionTimestamp != nil {
		return Because("Deleting", "it is being deleted")
	}
	for _, name := range j.Spec.DependsOn {
		switch phase, exists := phases[[2]string{j.Namespace, name}]; {
		case len(j.Tasks) > 0:
		case !exists:
			return Because("AwaitingDependency", "it depends on %s, which does not exist yet", name)
		case phase != v1alpha1.JobSucceeded:
			return Because("AwaitingDependency", "waiting for %s to succeed", name)
		}
	}
	for _, t := range j.active {
		switch {
		case now.Sub(t.Created) < podPatience:
		case t.State == task.Launching:
			return Because("NoPod", "task %s has no pod; kubectl describe job %s says why", t.ID, t.Job.Name)
		case t.State == task.Pending && t.Message != "" && j.plan.Status.Done == 0:
			return Because("NotStarting", "task %s does not start: %s", t.ID, t.Message)
		}
	}
	return j.Hold
}

func (j *job) report(now time.Time) {
	status := &j.plan.Status
	status.Phase, status.Running = v1alpha1.JobQueued, int32(len(j.active))
	if len(j.Tasks)+len(j.plan.Launch) > 0 {
		if status.Phase = v1alpha1.JobRunning; status.Started.IsZero() {
			status.Started = metav1.NewTime(now)
		}
	}
	if j.holdup == nil {
		j.holdup = Because(Running, "%s running, and %d of %d partitions done", counted(status.Running, "task"), status.Done, status.Partitions)
	}
	status.Decision = new(j.holdup.Decide(v1alpha1.Hold, j.subject()))
}
