package scenarios

import (
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/e2e/rig"
)

func (s *scene) sizePolicy(apiVersion, kind, name string, size v1alpha1.Size) *v1alpha1.ElasticPolicy {
	return &v1alpha1.ElasticPolicy{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: name},
		Spec:       v1alpha1.ElasticPolicySpec{TargetRef: v1alpha1.TargetRef{APIVersion: apiVersion, Kind: kind, Name: name}, Size: &size},
	}
}

// awaitPublished waits until the policy asks for at least this much of a resource, and returns what it asks for.
func (s *scene) awaitPublished(policy *v1alpha1.ElasticPolicy, name corev1.ResourceName, least resource.Quantity) (published resource.Quantity) {
	s.Helper()
	s.await(func() error {
		s.must(r.Cluster.Get(s.ctx, s.key(policy.Name), policy))
		if size := policy.Status.Size; size != nil && len(size.Containers) > 0 {
			published = size.Containers[0].Requests[name]
		}
		if published.Cmp(least) < 0 {
			return fmt.Errorf("the policy asks for %s of %s, want %s or more", &published, name, &least)
		}
		return nil
	})
	return published
}

// admitted is the pod as the API server would store it.
func (s *scene) admitted(pod *corev1.Pod) corev1.ResourceRequirements {
	s.Helper()
	s.must(r.Cluster.Create(s.ctx, pod, client.DryRunAll))
	return pod.Spec.Containers[0].Resources
}

func TestSizesAreAppliedInPlaceAndAtAdmissionAndOutliveTheDaemon(t *testing.T) {
	s := newScene(t, "sized")
	s.createPool(rig.Pool{Max: 1})
	pod, watched := s.barePod("burner", "", 20), s.barePod("watched", "", 20)
	pod.Spec.Containers[0].Args, watched.Spec.Containers[0].Args = []string{"-burn=100"}, []string{"-burn=50"}
	policy, advice := s.sizePolicy("v1", "Pod", pod.Name, v1alpha1.Size{}), s.sizePolicy("v1", "Pod", watched.Name, v1alpha1.Size{Mode: v1alpha1.SizeRecommend})
	s.create(policy, advice, pod, watched)
	s.awaitRunning(pod)
	container := pod.Status.ContainerStatuses[0].ContainerID
	s.await(func() error {
		s.must(r.Cluster.Get(s.ctx, s.key(pod.Name), pod))
		if held := pod.Status.ContainerStatuses[0].Resources.Requests.Cpu(); held.MilliValue() < 100 {
			return fmt.Errorf("the pod holds %s and uses 100m", held)
		}
		return nil
	})
	s.must(errors.Join(want("the container", pod.Status.ContainerStatuses[0].ContainerID, container), want("limits", len(pod.Spec.Containers[0].Resources.Limits), 0)))
	s.awaitPublished(advice, corev1.ResourceCPU, rig.Millicores(50))
	s.must(errors.Join(r.Cluster.Get(s.ctx, s.key(watched.Name), watched), want("the watched pod's request", watched.Spec.Containers[0].Resources.Requests.Cpu().String(), "20m")))

	s.must(r.Cluster.Delete(s.ctx, pod, client.GracePeriodSeconds(0)))
	s.restartDaemon()
	learned := s.awaitPublished(policy, corev1.ResourceCPU, rig.Millicores(100))
	s.keeps(2*time.Second, func() error {
		successor := s.barePod(pod.Name, "", 20)
		successor.Spec.Containers[0].Resources = corev1.ResourceRequirements{}
		resources := s.admitted(successor)
		return want("the CPU of a pod with no requests", resources.Requests.Cpu().String(), learned.String())
	})
}

// hungry needs this many MiB, and has a limit of 32.
func hungry(spec corev1.PodSpec, mib int) corev1.PodSpec {
	spec.Containers[0].Args = []string{fmt.Sprint("-heap-mib=", mib), "-shutdown-delay=0s"}
	spec.Containers[0].Resources.Limits = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("32Mi")}
	return rig.WithProbe(spec, 0)
}

func TestScenario16ASuccessorOfAKilledPodGetsMoreMemory(t *testing.T) {
	t.Parallel()
	s := newScene(t, "oom")
	s.createPool(rig.Pool{Max: 1})
	policy := s.sizePolicy("v1", "Pod", "job", v1alpha1.Size{})
	s.create(policy)
	const mostRounds = 3
	for round := 1; round <= mostRounds; round++ {
		pod := s.barePod("job", "", 20)
		pod.Spec = hungry(pod.Spec, 160)
		pod.Spec.RestartPolicy = corev1.RestartPolicyNever
		s.create(pod)
		limit := pod.Spec.Containers[0].Resources.Limits.Memory()
		s.await(func() error {
			s.must(r.Cluster.Get(s.ctx, s.key(pod.Name), pod))
			statuses := pod.Status.ContainerStatuses
			return want("ready or dead", len(statuses) > 0 && (statuses[0].Ready || statuses[0].State.Terminated != nil), true)
		})
		if pod.Status.ContainerStatuses[0].Ready {
			s.must(want("the first pod survived", round == 1, false))
			return
		}
		s.must(r.Cluster.Delete(s.ctx, pod, client.GracePeriodSeconds(0)))
		limit.Add(resource.MustParse("100Mi"))
		s.awaitPublished(policy, corev1.ResourceMemory, *limit)
	}
	t.Errorf("the pod was still killed in round %d", mostRounds)
}

func TestScenario18CrashingReplicasRecoverWithoutBypassingTheirBudget(t *testing.T) {
	t.Parallel()
	s := newScene(t, "crashloop")
	s.createPool(rig.Pool{Max: 1})
	web := rig.Deployment(s.name, "web", 2, hungry(rig.PodSpec(s.name, 20), 64))
	policy := s.sizePolicy("apps/v1", "Deployment", web.Name, v1alpha1.Size{Resources: []corev1.ResourceName{corev1.ResourceMemory}})
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: web.Name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: web.Spec.Selector, MinAvailable: new(intstr.FromInt32(2))},
	}
	s.create(policy, web, budget)
	s.await(func() error {
		if serving, err := r.ServingPods(s.ctx, web); err != nil || len(serving) == 2 {
			return err
		}
		s.must(r.Cluster.Get(s.ctx, s.key(policy.Name), policy))
		return want("why a pod stays dead", ptr.Deref(ptr.Deref(policy.Status.Size, v1alpha1.SizeStatus{}).Decision, v1alpha1.Decision{}).Reason, "BudgetSpent")
	})
	s.must(want("evictions under the spent budget", len(s.decisions(v1alpha1.Evict)), 0))

	s.must(r.Edit(s.ctx, budget, func() { budget.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow) }))
	serving, err := r.AwaitServing(s.ctx, web, 2)
	s.must(err)
	for _, pod := range serving {
		if limit := pod.Spec.Containers[0].Resources.Limits.Memory(); limit.Value() > 256<<20 {
			t.Errorf("%s needs 64 MiB and has %s", pod.Name, limit)
		}
	}
}

func TestReplicasWithNoRequestsAreReplacedOneByOne(t *testing.T) {
	t.Parallel()
	s := newScene(t, "besteffort")
	s.createPool(rig.Pool{Max: 1})
	spec := rig.WithProbe(rig.PodSpec(s.name, 0), 0)
	spec.Containers[0].Resources = corev1.ResourceRequirements{}
	web := rig.Deployment(s.name, "web", 2, spec)
	s.create(web)
	_, err := r.AwaitServing(s.ctx, web, 2)
	s.must(err)
	s.create(s.sizePolicy("apps/v1", "Deployment", web.Name, v1alpha1.Size{}))
	s.await(func() error {
		pods, err := r.ServingPods(s.ctx, web)
		if err == nil && len(pods) == 0 {
			t.Fatal("no replica serves")
		}
		for _, pod := range pods {
			err = errors.Join(err, want("the class of "+pod.Name, pod.Status.QOSClass, corev1.PodQOSBurstable))
		}
		return errors.Join(err, want("replicas", len(pods), 2))
	})
	s.must(want("evictions", len(s.decisions(v1alpha1.Evict)), 2))
}

func TestOnlyThoseWhoMayResizeOrRecreatePodsMayAskForThat(t *testing.T) {
	t.Parallel()
	s := newScene(t, "sizer")
	kubeconfig, err := r.UserKubeconfig("sizer")
	s.must(err)
	tenant, name := s.loginWith(kubeconfig), metav1.ObjectMeta{Namespace: s.name, Name: "sizer"}
	role := &rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{{APIGroups: []string{"elasticd.io"}, Resources: []string{"elasticpolicies"}, Verbs: []string{"*"}}}}
	s.create(role, &rbacv1.RoleBinding{
		ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name.Name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: name.Name}},
	})
	policy := s.sizePolicy("batch/v1", "Job", "job", v1alpha1.Size{})
	s.await(func() error {
		return wantText("the refusal", fmt.Sprint(tenant.Create(s.ctx, policy)), "spec.size: you may")
	})
	s.must(r.Edit(s.ctx, role, func() {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods/resize"}, Verbs: []string{"patch"}})
	}))
	s.await(func() error { return tenant.Create(s.ctx, policy) })
	policy = s.sizePolicy("batch/v1", "Job", "moved", v1alpha1.Size{})
	policy.Spec.Migration = &v1alpha1.MigrationPolicy{}
	s.must(wantText("the refusal", fmt.Sprint(tenant.Create(s.ctx, policy)), "spec.migration: you may not"))
}
