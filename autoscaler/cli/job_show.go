package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/task"
)

func jobTable(jobs ...v1alpha1.ElasticJob) *table {
	t := newTable("Namespace", "Job", "Phase", "Done", "Running", "Failures", "Fitness", "Message")
	for _, job := range jobs {
		s := job.Status
		t.add(job.Namespace, job.Name, cmp.Or(s.Phase, "New"), fmt.Sprint(s.Done, "/", s.Partitions), s.Running, s.Failures,
			fmt.Sprintf("%.2g", s.Fitness), ptr.Deref(s.Decision, v1alpha1.Decision{}).Message)
	}
	return t
}

func (a *app) jobListCommand() *cobra.Command {
	var output format
	var everywhere bool
	command := &cobra.Command{
		Use:   "list",
		Short: "List jobs, and what each waits for",
		Args:  cobra.NoArgs,
		RunE: a.withCluster(func(ctx context.Context, cluster client.Client, _ []string) error {
			namespace, _, err := a.kubectl.ToRawKubeConfigLoader().Namespace()
			if everywhere {
				namespace = ""
			}
			var jobs v1alpha1.ElasticJobList
			if err := cmp.Or(err, cluster.List(ctx, &jobs, client.InNamespace(namespace))); err != nil {
				return err
			}
			if a.warnIfNoLeader(ctx, cluster); len(jobs.Items) == 0 {
				a.say("There are no jobs here. `elasticctl job submit FILE` makes one.")
			}
			return output.print(a.Out, jobs.Items, jobTable(jobs.Items...))
		}),
	}
	output.addFlag(command)
	command.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "list those of every namespace")
	return command
}

func pointers[T any](items []T) (each []*T) {
	for i := range items {
		each = append(each, &items[i])
	}
	return each
}

func tasksOf(ctx context.Context, cluster client.Client, job *v1alpha1.ElasticJob) ([]task.Task, error) {
	var jobs batchv1.JobList
	var pods corev1.PodList
	in, labelled := client.InNamespace(job.Namespace), client.MatchingLabels{v1alpha1.JobLabel: job.Name}
	err := errors.Join(cluster.List(ctx, &jobs, in, labelled), cluster.List(ctx, &pods, in, labelled))
	return task.Of(job, pointers(jobs.Items), pointers(pods.Items), func(string) bool { return false }, time.Now()), err
}

func (a *app) jobDescribeCommand() *cobra.Command {
	var output format
	command := &cobra.Command{
		Use:   "describe JOB",
		Short: "Show a job and each of its tasks",
		Args:  cobra.ExactArgs(1),
		RunE: a.withJob(func(ctx context.Context, cluster client.Client, job *v1alpha1.ElasticJob, _ []string) error {
			tasks, err := tasksOf(ctx, cluster, job)
			if err != nil {
				return err
			}
			a.warnIfNoLeader(ctx, cluster)
			rows, records := newTable("Task", "Node", "State", "Took", "Message"), []task.Record{}
			for _, t := range tasks {
				rows.add(t.String(), t.Node, t.State, cmp.Or(t.Ended, time.Now()).Sub(t.Created).Round(time.Second).String(), t.Message)
				records = append(records, t.Record)
			}
			return output.print(a.Out, map[string]any{"status": job.Status, "tasks": records}, jobTable(*job), rows)
		}),
	}
	output.addFlag(command)
	return command
}

func (a *app) jobLogsCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "logs JOB [TASK]",
		Short:   "Print the logs of a job's tasks, or their saved ends where a VM has gone",
		Example: "  elasticctl job logs fusion\n  elasticctl job logs fusion 3       # every attempt at partition 3\n  elasticctl job logs fusion after-1",
		Args:    cobra.RangeArgs(1, 2),
		RunE: a.withJob(func(ctx context.Context, cluster client.Client, job *v1alpha1.ElasticJob, wanted []string) error {
			tasks, err := tasksOf(ctx, cluster, job)
			if tasks = slices.DeleteFunc(tasks, func(t task.Task) bool {
				return len(wanted) > 0 && wanted[0] != t.String() && wanted[0] != t.Partition.String()
			}); err != nil || len(tasks) == 0 {
				return cmp.Or(err, fmt.Errorf("there is no such task yet; elasticctl job describe %s lists them", job.Name))
			}
			for _, t := range tasks {
				a.say("==> task %s on %s: %s %s", t.ID, t.Node, t.State, t.Message)
				for line := range strings.Lines(a.logOf(ctx, t)) {
					if err := a.tell("%s", strings.TrimSuffix(line, "\n")); err != nil {
						return err
					}
				}
			}
			return nil
		}),
	}
}

func (a *app) logOf(ctx context.Context, t task.Task) string {
	const patience, mostLines = 10 * time.Second, 100_000
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if login, err := a.kubectl.ToRESTConfig(); err == nil && t.Pod != nil && t.State != task.Lost {
		if text, err := task.Log(ctx, kubernetes.NewForConfigOrDie(login), t.Pod, mostLines); err == nil {
			return string(text)
		}
	}
	return t.Job.Annotations[task.LogAnnotation]
}
