package observe

import (
	"crypto/sha256"
	"fmt"
	"math"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/task"
	"elasticd.io/elasticd/tsm"
)

// parsedTemplate is kept from pass to pass, by the job's UID and the pools that it may use.
type parsedTemplate struct {
	corev1.PodTemplateSpec
	recipe string
	err    error
}

func labelled[T any, P interface {
	*T
	metav1.Object
}](items []T) map[[2]string][]P {
	groups := map[[2]string][]P{}
	for i := range items {
		if item := P(&items[i]); item.GetLabels()[v1alpha1.JobLabel] != "" {
			key := [2]string{item.GetNamespace(), item.GetLabels()[v1alpha1.JobLabel]}
			groups[key] = append(groups[key], item)
		}
	}
	return groups
}

// jobs also gives each one's pod template.
func (p *pass) jobs() (jobs []plan.Job, templates []corev1.PodTemplateSpec) {
	p.templates.turn()
	if len(p.elasticJobs.Items) == 0 {
		return nil, nil
	}
	taskJobs, taskPods, nodes, policies := labelled(p.taskJobs.Items), labelled(p.pods.Items), byName(p.nodes.Items), byName(p.policies.Items)
	for _, object := range sortedByName(p.elasticJobs.Items) {
		key := [2]string{object.Namespace, object.Name}
		job := plan.Job{ElasticJob: object, Tasks: task.Of(object, taskJobs[key], taskPods[key], func(node string) bool { return nodes[node] == nil }, p.now)}
		var pools []string
		job.Caps, pools, job.Hold = capsOf(p.namespaced[object.Namespace])
		template := p.templates.get(fmt.Sprint(object.UID, pools), func() parsedTemplate { return parseTemplate(object, pools) })
		job.Recipe = template.recipe
		switch {
		case template.err != nil:
			job.Invalid = plan.Because("InvalidTemplate", "%.1000s", template.err.Error())
		case !object.Status.Phase.Ended():
			p.describeNextTask(&job, template.PodTemplateSpec, policies)
		}
		jobs, templates = append(jobs, job), append(templates, template.PodTemplateSpec)
	}
	return jobs, templates
}

func parseTemplate(job *v1alpha1.ElasticJob, pools []string) parsedTemplate {
	template, err := task.Template(job, pools)
	digest := sha256.New()
	for _, c := range template.Spec.Containers {
		fmt.Fprintf(digest, "%q %q %q %v %v", c.Image, c.Command, c.Args, c.Env, c.Resources.Requests.Cpu())
	}
	return parsedTemplate{template, string(digest.Sum(nil)), err}
}

// capsOf holds a namespace's jobs if a cap cannot be read, since the operator meant some limit.
func capsOf(namespace *corev1.Namespace) (caps plan.Caps, pools []string, _ *plan.Cause) {
	caps = plan.Caps{MilliCPU: -1, MostPriority: math.MaxInt32}
	if namespace == nil {
		return caps, nil, plan.Because(plan.Starting, "reading the namespace")
	}
	unreadable := func(annotation, wanted string) *plan.Cause {
		return plan.Because("BadCap", "the namespace's annotation %s must be %s; ask the operator", annotation, wanted)
	}
	if text, capped := namespace.Annotations[v1alpha1.JobCoresAnnotation]; capped {
		cores, err := resource.ParseQuantity(strings.TrimSpace(text))
		if caps.MilliCPU = cores.MilliValue(); err != nil || caps.MilliCPU < 0 {
			return caps, nil, unreadable(v1alpha1.JobCoresAnnotation, "a number of cores")
		}
	}
	if text, capped := namespace.Annotations[v1alpha1.JobPriorityAnnotation]; capped {
		most, err := strconv.ParseInt(strings.TrimSpace(text), 10, 32)
		if caps.MostPriority = int32(most); err != nil {
			return caps, nil, unreadable(v1alpha1.JobPriorityAnnotation, "a whole number")
		}
	}
	text, capped := namespace.Annotations[v1alpha1.JobPoolsAnnotation]
	if pools = strings.Fields(strings.ReplaceAll(text, ",", " ")); capped && len(pools) == 0 {
		return caps, nil, unreadable(v1alpha1.JobPoolsAnnotation, "a list of pools")
	}
	return caps, pools, nil
}

// describeNextTask works out the pod as admission will leave it.
func (p *pass) describeNextTask(job *plan.Job, template corev1.PodTemplateSpec, policies map[string]*v1alpha1.ElasticPolicy) {
	template = *template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	namespace := p.namespaced[job.Namespace]
	pod.Namespace, pod.UID = job.Namespace, types.UID("next of ")+job.UID
	if wanted := task.Policy(job.ElasticJob); wanted != nil {
		policy := policies[job.Namespace+"/"+wanted.Name]
		if policy == nil {
			job.Hold = plan.Because(plan.AwaitingPolicy, "making ElasticPolicy %s", wanted.Name)
		} else {
			pod.ResourceVersion = policy.ResourceVersion
			v1alpha1.SetResources(&pod.Spec, PublishedChanges(pod, policy, p.ranges.Items))
		}
		if job.Spec.Migration != nil && plan.StartObstacle(pod) == "" {
			pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, labels.Set{v1alpha1.MigrationLabel: "true"})
		}
	}
	volumeNodes, obstacle := p.storage.reach(pod)
	job.Shape = p.shapes.of(pod, namespace, volumeNodes)
	job.Quota, job.QuotaRoom = tightestQuota(p.quotas.Items, pod)
	if obstacle != "" {
		job.Hold = plan.Because("NoVMWouldHelp", "its pods cannot start: %s", obstacle)
	}
	if !p.enforced(v1alpha1.JobAuthorPolicy) {
		job.Hold = plan.Because("AuthorsUnchecked", "the admission policy %s is not in force; run elasticctl install", v1alpha1.JobAuthorPolicy)
	}
}

// PublishedChanges gives a new pod the size that its policy has published.
func PublishedChanges(pod *corev1.Pod, policy *v1alpha1.ElasticPolicy, ranges []corev1.LimitRange) []v1alpha1.ContainerResources {
	if policy.Spec.Size == nil || policy.Status.Size == nil || policy.Spec.Size.Mode == v1alpha1.SizeRecommend || Unresizable(pod) != "" {
		return nil
	}
	containers := plan.ContainersOf(pod)
	after, _ := SizeRulesOf(policy, ranges).Apply(containers, plan.RequestsOf(policy.Status.Size.Containers))
	return plan.Changes(containers, after)
}

// outcomes are those of jobs' tasks, and of other placed pods for as long as they exist, by namespace.
func (p *pass) outcomes(jobs []plan.Job) map[string][]tsm.Outcome {
	outcomes := map[string][]tsm.Outcome{}
	for _, job := range jobs {
		for _, t := range job.Tasks {
			if t.State != task.Succeeded && t.State != task.Failed {
				continue
			}
			o := tsm.Outcome{Host: t.Node, Batch: string(job.UID), Task: t.Partition.String(), Failed: t.State == task.Failed, Ended: t.Ended}
			if t.Partition != task.Before && t.Partition != task.After {
				o.Seconds = t.Seconds
			}
			outcomes[job.Namespace] = append(outcomes[job.Namespace], o)
		}
	}
	for i := range p.pods.Items {
		pod := &p.pods.Items[i]
		if !ended(pod) || !placed(pod) || pod.Labels[v1alpha1.JobLabel] != "" || pod.DeletionTimestamp != nil {
			continue
		}
		o := tsm.Outcome{Host: pod.Spec.NodeName, Batch: pod.GenerateName, Task: pod.Annotations[batchv1.JobCompletionIndexAnnotation], Failed: pod.Status.Phase == corev1.PodFailed}
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			o.Batch = string(owner.UID)
		}
		o.Ended = PodCondition(pod, corev1.PodReady).LastTransitionTime.Time
		outcomes[pod.Namespace] = append(outcomes[pod.Namespace], o)
	}
	return outcomes
}

func placed(pod *corev1.Pod) bool {
	_, placed := pod.Annotations[v1alpha1.PlacedAnnotation]
	return placed
}
