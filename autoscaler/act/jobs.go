package act

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/task"
)

const (
	// logBytes is how much of the end of a task's log is kept.
	logBytes = 4096
	// logPatience is short, since a dead kubelet never answers.
	logPatience = 3 * time.Second
	// jobFiguresInterval bounds the status writes that carry nothing but a new fitness.
	jobFiguresInterval = 5 * time.Second
)

// LogReader gives the last lines of a pod's first container.
type LogReader func(ctx context.Context, pod *corev1.Pod) ([]byte, error)

type (
	launching types.UID
	saving    types.UID
)

// ApplyJob starts on a job's plan. If its last one is not done, it drops this one: the next pass makes it again.
func (r *Policies) ApplyJob(ctx context.Context, job *v1alpha1.ElasticJob, template corev1.PodTemplateSpec, decided plan.JobPlan) {
	for _, t := range decided.Save {
		r.alone(ctx, saving(t.Job.UID), func(ctx context.Context) {
			if err := r.saveTask(ctx, job, t); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
				r.Journal.Failure(job, "recording a task", err)
			}
			r.Clock.Sleep(cacheLag)
		})
	}
	decision := decided.Status.Decision
	if decision == nil {
		return
	}
	if !decided.Status.Phase.Ended() && decision.Reason != plan.Running {
		r.Journal.Mention(job, *decision)
	}
	if len(decided.Launch)+len(decided.Stop) == 0 && decision.Reason != plan.AwaitingPolicy && !r.jobWorthWriting(job, decided.Status) {
		return
	}
	r.alone(ctx, launching(job.UID), func(ctx context.Context) {
		if err := r.applyJob(ctx, job.DeepCopy(), template, decided); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			r.Journal.Failure(job, "running a job", err)
			r.Clock.Sleep(retryInterval)
		}
	})
}

func (r *Policies) jobWorthWriting(job *v1alpha1.ElasticJob, status v1alpha1.ElasticJobStatus) bool {
	if _, recent := r.justWrote.Get(job.UID); recent {
		status.Fitness = job.Status.Fitness
	}
	return !equality.Semantic.DeepEqual(job.Status, status)
}

func (r *Policies) applyJob(ctx context.Context, job *v1alpha1.ElasticJob, template corev1.PodTemplateSpec, decided plan.JobPlan) error {
	var errs []error
	for _, t := range decided.Stop {
		// The Job then stays until its pod has gone, which the last step waits for.
		errs = append(errs, client.IgnoreNotFound(r.Client.Delete(ctx, t.Job.DeepCopy(), client.PropagationPolicy(metav1.DeletePropagationForeground))))
	}
	status, err := decided.Status, r.launch(ctx, job, template, decided)
	switch {
	case apierrors.IsInvalid(err):
		status.Phase, status.Ended = v1alpha1.JobFailed, metav1.NewTime(r.Clock.Now())
		status.Decision = new(plan.Because("InvalidTemplate", "%.1000s", err.Error()).Decide(v1alpha1.EndJob, status.Decision.Subject))
	case err != nil:
		errs, status.Decision = append(errs, err), new(plan.Because("Refused", "%.1000s", err.Error()).Decide(v1alpha1.Hold, status.Decision.Subject))
	}
	if !r.jobWorthWriting(job, status) {
		return errors.Join(errs...)
	}
	before := job.DeepCopy()
	job.Status = status
	r.justWrote.Set(job.UID, nil, jobFiguresInterval)
	// The lock keeps a plan from an old reading from choosing the partitions again.
	if err = r.Client.Status().Patch(ctx, job, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err == nil && status.Phase.Ended() && !before.Status.Phase.Ended() {
		r.Journal.Record(job, *status.Decision)
	}
	return errors.Join(append(errs, err)...)
}

func (r *Policies) launch(ctx context.Context, job *v1alpha1.ElasticJob, template corev1.PodTemplateSpec, decided plan.JobPlan) error {
	if decided.Status.Decision.Reason == plan.AwaitingPolicy {
		return client.IgnoreAlreadyExists(r.Client.Create(ctx, task.Policy(job)))
	}
	for _, launch := range decided.Launch {
		if err := r.Client.Create(ctx, task.Manifest(job, template, launch.ID, launch.Node, r.Clock.Now())); err == nil {
			r.Journal.Record(job, launch.Decision)
		} else if !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	return nil
}

func (r *Policies) saveTask(ctx context.Context, job *v1alpha1.ElasticJob, t task.Task) error {
	saved := t.Job.DeepCopy()
	t.WriteTo(saved)
	if t.Pod != nil && t.State != task.Lost {
		patience, cancel := context.WithTimeout(ctx, logPatience)
		defer cancel()
		text, err := r.ReadLog(patience, t.Pod)
		if err != nil {
			text = fmt.Appendf(nil, "elasticd could not read the log: %v\n", err)
		}
		saved.Annotations[task.LogAnnotation] = strings.ToValidUTF8(string(text[max(0, len(text)-logBytes):]), "")
	}
	if t.State == task.Lost {
		// Its Job must not run it again beside the next attempt.
		saved.Spec.Suspend = new(true)
	}
	err := r.Client.Patch(ctx, saved, client.MergeFrom(t.Job))
	if err == nil && t.State != task.Succeeded {
		r.Journal.Record(job, plan.Because("Task"+string(t.State), "task %s on %s: %s", t.ID, t.Node, t.Message).Decide(v1alpha1.Hold, "job/"+job.Namespace+"/"+saved.Name))
	}
	return err
}
