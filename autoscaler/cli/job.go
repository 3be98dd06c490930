package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/task"
	"elasticd.io/elasticd/internal/progress"
)

func (a *app) jobCommand() *cobra.Command {
	job := &cobra.Command{Use: "job", Short: "Submit and follow batch jobs", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return command.Help()
	}}
	job.AddCommand(a.jobSubmitCommand(), a.jobListCommand(), a.jobDescribeCommand(), a.jobLogsCommand(), a.jobCancelCommand())
	return job
}

// withJob makes the body of a command whose first argument names an ElasticJob.
func (a *app) withJob(run func(ctx context.Context, cluster client.Client, job *v1alpha1.ElasticJob, rest []string) error) func(*cobra.Command, []string) error {
	return a.withCluster(func(ctx context.Context, cluster client.Client, args []string) error {
		namespace, _, err := a.kubectl.ToRawKubeConfigLoader().Namespace()
		if err != nil {
			return err
		}
		job := &v1alpha1.ElasticJob{}
		if err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: args[0]}, job); apierrors.IsNotFound(err) {
			return fmt.Errorf("there is no job %s in namespace %s; elasticctl job list -A lists all", args[0], namespace)
		} else if err != nil {
			return err
		}
		return run(ctx, cluster, job, args[1:])
	})
}

func (a *app) jobSubmitCommand() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use:     "submit FILE",
		Short:   "Submit the ElasticJobs of a YAML file, or of standard input with -",
		Example: "  elasticctl job submit fusion.yaml --wait",
		Args:    cobra.ExactArgs(1),
		RunE: a.withCluster(func(ctx context.Context, cluster client.Client, args []string) error {
			jobs, err := a.readJobs(args[0])
			if err != nil {
				return fmt.Errorf("%s: %w", args[0], err)
			}
			a.warnIfNoLeader(ctx, cluster)
			// Either all are sound, or none is submitted.
			for _, job := range jobs {
				if err := cluster.Create(ctx, job.DeepCopy(), client.DryRunAll); apierrors.IsAlreadyExists(err) {
					return fmt.Errorf("job %s exists: kubectl delete elasticjob %[1]s, or use metadata.generateName", job.Name)
				} else if err != nil {
					return err
				}
			}
			for _, job := range jobs {
				if err := errors.Join(cluster.Create(ctx, job), a.tell("elasticjob/%s", job.Name)); err != nil {
					return err
				}
			}
			for i := 0; follow && i < len(jobs) && err == nil; i++ {
				err = a.followJob(ctx, cluster, jobs[i])
			}
			return err
		}),
	}
	command.Flags().BoolVar(&follow, "wait", false, "follow each job to its end, and fail if one does")
	return command
}

func (a *app) readJobs(path string) (jobs []*v1alpha1.ElasticJob, err error) {
	const mostBytes = 4 << 20
	namespace, given, err := a.kubectl.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	source := a.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, errors.Unwrap(err)
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), mostBytes+1))
	if err != nil || len(text) > mostBytes {
		return nil, cmp.Or(err, errors.New("it is over 4 MiB"))
	}
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text))); ; {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) && len(jobs) > 0 {
			return jobs, nil
		} else if err != nil {
			return nil, fmt.Errorf("it holds no ElasticJob: %w", err)
		}
		job, err := parseJob(document)
		switch {
		case err != nil:
			return nil, err
		case job == nil:
		case given && job.Namespace != "" && job.Namespace != namespace:
			return nil, fmt.Errorf("job %s is in namespace %s, and -n says %s", job.Name, job.Namespace, namespace)
		default:
			job.Namespace, jobs = cmp.Or(job.Namespace, namespace), append(jobs, job)
		}
	}
}

// parseJob gives nil for a document of nothing but comments.
func parseJob(document []byte) (job *v1alpha1.ElasticJob, err error) {
	var kind *metav1.TypeMeta
	if err := yaml.Unmarshal(document, &kind); err != nil || kind == nil {
		return nil, err
	}
	if kind.Kind != "ElasticJob" {
		return nil, fmt.Errorf("it holds a %q, and only ElasticJobs are submitted: kubectl apply takes any kind", kind.Kind)
	}
	if err := yaml.UnmarshalStrict(document, &job); err != nil {
		return nil, err
	}
	_, err = task.Template(job, nil)
	return job, err
}

func (a *app) followJob(ctx context.Context, cluster client.Client, job *v1alpha1.ElasticJob) error {
	key, uid := client.ObjectKeyFromObject(job), job.UID
	news, bar := narrator{say: a.say}, progress.To(a.ErrOut).Start(job.Name)
	err := wait.PollUntilContextCancel(ctx, followInterval, true, func(ctx context.Context) (bool, error) {
		switch err := cluster.Get(ctx, key, job); {
		case apierrors.IsNotFound(err) || err == nil && job.UID != uid:
			return false, fmt.Errorf("job %s was deleted", key.Name)
		case err != nil:
			news.tell("%v; trying again", err)
		case job.Status.Phase.Ended() || job.Status.Decision == nil:
		case job.Status.Decision.Reason != plan.Running:
			news.tell("%s: %s", job.Name, job.Status.Decision.Message)
		default:
			bar(int(job.Status.Done), int(job.Status.Partitions))
		}
		return job.Status.Phase.Ended(), nil
	})
	switch {
	case ctx.Err() != nil:
		return fmt.Errorf("interrupted; the job goes on, unless you run elasticctl job cancel %s", key.Name)
	case err != nil:
		return err
	case job.Status.Phase != v1alpha1.JobSucceeded:
		return errors.New(escaped("%s: %s", job.Name, job.Status.Decision.Message))
	}
	return a.tell("%s: %s", job.Name, job.Status.Decision.Message)
}

func (a *app) jobCancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "cancel JOB",
		Short:   "Stop a job's tasks, and keep its record",
		Example: "  elasticctl job cancel fusion",
		Args:    cobra.ExactArgs(1),
		RunE: a.withJob(func(ctx context.Context, cluster client.Client, job *v1alpha1.ElasticJob, _ []string) error {
			if job.Status.Phase.Ended() {
				return a.tell("%s has ended already: %s", job.Name, job.Status.Phase)
			}
			a.warnIfNoLeader(ctx, cluster)
			if err := cluster.Patch(ctx, job, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"cancelled":true}}`))); err != nil {
				return err
			}
			return a.tell("%s is being cancelled", job.Name)
		}),
	}
}
