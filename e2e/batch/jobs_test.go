package batch

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/e2e/rig"
)

// manifest is an ElasticJob of the lab's workload, with more of the spec in flow style.
func (n tenant) manifest(name, arg, spec string) string {
	pod, _ := json.Marshal(rig.PodSpec(n.name, 100, arg))
	return fmt.Sprintf("---\n{apiVersion: elasticd.io/v1alpha1, kind: ElasticJob, metadata: {name: %s}, spec: {template: {spec: %s}, %s}}\n", name, pod, spec)
}

func TestJobsEndForTheirReasons(t *testing.T) {
	t.Parallel()
	n := newTenant(t, "ends")
	n.must(r.CreatePool(t.Context(), rig.Pool{Name: n.name, Max: 1}))
	n.must(has(n.job(n.manifest("typo", "", "partition: 3"), "submit", "-"), `unknown field "partition"`),
		has(n.job(n.manifest("many", "", "partitions: 5000"), "submit", "-"), "1 to 2000"))

	jobs := n.manifest("endless", "-burn=1", "partitions: 1") + n.manifest("broken", "-no-such-flag", "partitions: 1, retries: 1") +
		n.manifest("dependent", "-burn=1", "dependsOn: [broken]") + n.manifest("late", "-burn=1", "dependsOn: [absent], deadline: 2s") +
		n.manifest("sound", "-exit-after=1s", "partitions: 3") + strings.Replace(n.manifest("invalid", "", "partitions: 1"), `"workload"`, `"Not A Name"`, 1)
	n.must(has(n.job(jobs, "submit", "-"), "elasticjob/invalid"))
	n.await(func() error {
		return has(n.job("", "list"), "3 partitions done in", "the last of 2 attempts: container workload exited with 2", "depends on broken, which is Failed",
			"deadline of 2s", "Not A Name", "1 task running")
	})
	n.await(func() error { return has(n.job("", "logs", "broken", "1-2"), "no-such-flag") })

	endless := &v1alpha1.ElasticJob{ObjectMeta: metav1.ObjectMeta{Namespace: n.name, Name: "endless"}}
	n.must(has(fmt.Sprint(r.Edit(t.Context(), endless, func() { endless.Spec.RerunStragglers = true })), "can be changed"), has(n.job("", "cancel", "endless"), "cancelled"))
	n.await(func() error {
		var pods corev1.PodList
		n.must(r.Cluster.List(t.Context(), &pods, client.InNamespace(n.name), client.MatchingLabels{v1alpha1.JobLabel: "endless"}))
		return has(fmt.Sprint(len(pods.Items), " pods ", n.job("", "describe", "endless")), "0 pods", "Cancelled")
	})
}

func TestOnlyThoseWhoMayCreateJobsMaySubmit(t *testing.T) {
	t.Parallel()
	n := newTenant(t, "author")
	kubeconfig, err := r.UserKubeconfig(n.name)
	name := metav1.ObjectMeta{Namespace: n.name, Name: n.name}
	role := &rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"elasticd.io"}, Resources: []string{"elasticjobs"}, Verbs: []string{"*"}}}}
	n.must(err, r.Cluster.Create(t.Context(), role), r.Cluster.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: n.name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: n.name}},
	}))
	submit := func(spec, want string) {
		n.await(func() error {
			return has(n.job(n.manifest("j", "", spec), "submit", "-", "--kubeconfig", kubeconfig), want)
		})
	}
	submit("", "may not create and delete Jobs")
	n.must(r.Edit(t.Context(), role, func() {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{"batch", ""}, Resources: []string{"jobs", "pods/log"}, Verbs: []string{"*"}})
	}))
	submit("migration: {}", "will not size or move")
	submit("dependsOn: [never]", "elasticjob/j")
}

func TestScenario19PodsStartWithoutTheDaemonAndTheStatusSaysSo(t *testing.T) {
	n := newTenant(t, "placed")
	n.must(r.CreatePool(t.Context(), rig.Pool{Name: n.name, Max: 2, Flags: []string{"--min", "2"}}))
	web := rig.Deployment(n.name, "web", 0, rig.PodSpec(n.name, 10))
	web.Spec.Template.Labels = map[string]string{"app": "web", v1alpha1.PolicyLabel: "by-label"}
	policy := &v1alpha1.ElasticPolicy{ObjectMeta: metav1.ObjectMeta{Namespace: n.name, Name: "by-label"}, Spec: v1alpha1.ElasticPolicySpec{
		TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "Pod", Name: "driver"}, Placement: &v1alpha1.Placement{},
	}}
	n.must(r.Cluster.Create(t.Context(), policy), r.Cluster.Create(t.Context(), web))
	n.await(func() error {
		var pool v1alpha1.NodePool
		n.must(r.Cluster.Get(t.Context(), client.ObjectKey{Name: n.name}, &pool))
		return has(fmt.Sprint(pool.Status.Servers, pool.Status.Booting), "2 0")
	})
	scale := func(replicas int32) (onNode map[string]int, placed int) {
		n.must(r.Edit(t.Context(), web, func() { web.Spec.Replicas = &replicas }))
		pods, err := r.AwaitServing(t.Context(), web, int(replicas))
		n.must(err)
		onNode = map[string]int{}
		for _, pod := range pods {
			if onNode[pod.Spec.NodeName]++; pod.Annotations[v1alpha1.PlacedAnnotation] == pod.Spec.NodeName {
				placed++
			}
		}
		return onNode, placed
	}
	if onNode, placed := scale(4); placed != 4 || len(onNode) != 2 {
		t.Errorf("%d of 4 pods are where they were placed: %v", placed, onNode)
	}

	n.must(r.Daemon.Stop(10 * time.Second))
	if _, placed := scale(5); placed != 4 {
		t.Errorf("%d pods are placed, with no daemon", placed)
	}
	n.must(has(n.job("", "list"), "no daemon is running"), r.StartDaemon(t.Context()))
	n.await(func() error {
		n.must(r.Cluster.Get(t.Context(), n.key(policy.Name), policy))
		return has(fmt.Sprint(meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.Degraded)), "PlacementNotApplied", "1 pod started")
	})
	n.must(r.Cluster.Delete(t.Context(), web))
}
