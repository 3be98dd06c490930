package task

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"elasticd.io/elasticd/api/v1alpha1"
)

const (
	recordAnnotation = "elasticd.io/task"
	// LogAnnotation keeps the end of a task's log on its Job, where it outlives the pod and the VM.
	LogAnnotation = "elasticd.io/log"
)

// Partition counts from 1, or is one of the two steps.
type Partition int

// The steps sort before and after every partition.
const (
	Before Partition = 0
	After  Partition = v1alpha1.MostPartitions + 1
)

func (p Partition) String() string {
	return cmp.Or(map[Partition]string{Before: "before", After: "after"}[p], strconv.Itoa(int(p)))
}

// ID names a task within its job. Attempts count from 1.
type ID struct {
	Partition Partition `json:"partition"`
	Attempt   int       `json:"attempt"`
}

func (id ID) String() string { return fmt.Sprint(id.Partition, "-", id.Attempt) }

// State is how far a task is.
type State string

// A task is Launching until it has a pod. One that is Lost ended through no fault of its own.
const (
	Launching State = "Launching"
	Pending   State = "Pending"
	Running   State = "Running"
	Stopping  State = "Stopping"
	Succeeded State = "Succeeded"
	Failed    State = "Failed"
	Lost      State = "Lost"
)

// Ended is true of a state that never changes again.
func (s State) Ended() bool { return s == Succeeded || s == Failed || s == Lost }

// Record is what is saved on a task's Job: when it is made, and once more when it has ended.
type Record struct {
	ID
	// Node is where it runs, or where it is meant to until it has a node.
	Node    string    `json:"node"`
	Created time.Time `json:"created"`
	State   State     `json:"state,omitempty"`
	Ended   time.Time `json:"ended,omitzero"`
	// Seconds is how long it ran, or 0 if it was moved.
	Seconds float64 `json:"seconds,omitempty"`
	// Message says why it failed, or what it waits for.
	Message string `json:"message,omitempty"`
}

// WriteTo saves the record on the Job.
func (r Record) WriteTo(job *batchv1.Job) {
	text, _ := json.Marshal(r) //nolint:errchkjson // It is plain data.
	metav1.SetMetaDataAnnotation(&job.ObjectMeta, recordAnnotation, string(text))
}

// Task is a record, brought up to date.
type Task struct {
	Record
	Job *batchv1.Job
	// Pod is the latest, or nil.
	Pod *corev1.Pod
	// Unsaved is true if it has ended, and its Job does not say so yet.
	Unsaved bool
}

// Of reads the tasks of an ElasticJob, in order, from the Jobs and pods that have its label. Gone says whether a
// node has been deleted.
func Of(job *v1alpha1.ElasticJob, jobs []*batchv1.Job, pods []*corev1.Pod, gone func(node string) bool, now time.Time) (tasks []Task) {
	latest := make(map[string]*corev1.Pod, len(pods))
	for _, pod := range pods {
		// A moved pod keeps this label while its Migration owns it.
		owner := pod.Labels[batchv1.ControllerUidLabel]
		if other := latest[owner]; other == nil || pod.CreationTimestamp.After(other.CreationTimestamp.Time) {
			latest[owner] = pod
		}
	}
	resumes := job.Spec.Migration != nil && job.Spec.Migration.CheckpointEvery != nil
	for _, each := range jobs {
		t := Task{Job: each, Pod: latest[string(each.UID)]}
		if !metav1.IsControlledBy(each, job) || json.Unmarshal([]byte(each.Annotations[recordAnnotation]), &t.Record) != nil {
			continue
		}
		// A tenant can edit the record, and abilities are ratios of these.
		if t.Seconds < 0.5 || t.Seconds > 1e7 {
			t.Seconds = 0
		}
		if !t.State.Ended() {
			t.update(job.Spec.Migration != nil, func(node string) bool { return !resumes && gone(node) })
			if t.Unsaved = t.State.Ended(); t.Unsaved {
				t.Ended = now
			}
		}
		tasks = append(tasks, t)
	}
	slices.SortFunc(tasks, func(a, b Task) int { return cmp.Or(cmp.Compare(a.Partition, b.Partition), a.Attempt-b.Attempt) })
	return tasks
}

// update goes by the pod, which is a second or two ahead of its Job. But the failed pod of a move is no failure.
func (t *Task) update(moves bool, gone func(node string) bool) {
	pod := cmp.Or(t.Pod, &corev1.Pod{})
	owned, failed := metav1.IsControlledBy(pod, t.Job), hasCondition(t.Job, batchv1.JobFailed)
	t.Node = cmp.Or(pod.Spec.NodeName, t.Node)
	disrupted := t.Pod == nil || pod.DeletionTimestamp != nil || pod.Status.Reason != "" && pod.Status.Reason != "Evicted" && pod.Status.Reason != "DeadlineExceeded" ||
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.DisruptionTarget })
	switch {
	case t.Job.DeletionTimestamp != nil:
		t.State = Stopping
	case owned && pod.Status.Phase == corev1.PodSucceeded && pod.DeletionTimestamp == nil || hasCondition(t.Job, batchv1.JobComplete):
		t.State, t.Seconds = Succeeded, secondsRun(pod)
	case failed && disrupted || pod.Spec.NodeName != "" && gone(t.Node):
		t.State, t.Message = Lost, "its pod was evicted or deleted, or its node is gone"
	case failed || !moves && !disrupted && pod.Status.Phase == corev1.PodFailed:
		t.State, t.Message = Failed, trouble(pod)
	case t.Pod == nil:
		t.State = Launching
	case pod.Status.Phase == corev1.PodPending:
		t.State, t.Message = Pending, trouble(pod)
	default:
		t.State = Running
	}
}

func hasCondition(job *batchv1.Job, kind batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
}

func secondsRun(pod *corev1.Pod) (seconds float64) {
	if _, moved := pod.Annotations[v1alpha1.FirstNameAnnotation]; moved {
		return 0
	}
	for _, status := range pod.Status.ContainerStatuses {
		if ended := status.State.Terminated; ended != nil {
			// The times are whole seconds.
			seconds = max(seconds, ended.FinishedAt.Sub(ended.StartedAt.Time).Seconds(), 0.5)
		}
	}
	return seconds
}

// trouble is empty for a pod that is merely starting.
func trouble(pod *corev1.Pod) string {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if ended := status.State.Terminated; ended != nil && ended.ExitCode != 0 {
			return fmt.Sprintf("container %s exited with %d (%s)", status.Name, ended.ExitCode, ended.Reason)
		}
		if waiting := status.State.Waiting; waiting != nil && waiting.Message != "" {
			return fmt.Sprintf("%s: %.300s", waiting.Reason, waiting.Message)
		}
	}
	return fmt.Sprintf("%.300s", pod.Status.Message)
}
