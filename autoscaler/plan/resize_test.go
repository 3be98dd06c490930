package plan_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/vpa"
)

func TestAPodGetsItsSizeInTheGentlestWay(t *testing.T) {
	roomy := cluster(pool("a", vm("n"), vm("m")))
	crowded := cluster(pool("a", vm("n", cpuPod(3000)), vm("m")))
	full := func(most int32) clusterBuilder { return cluster(pool("a", vm("n", cpuPod(3000))).between(0, most)) }
	a, sibling := sizedPod("a", "1", "1Gi"), sizedPod("b", "2", "1Gi", on("m"))
	restarts := func(p *plan.SizedPod) { p.Containers[0].RestartsFor = []corev1.ResourceName{corev1.ResourceMemory} }
	limited := func(p *plan.SizedPod) { p.Containers[0] = container(amounts("1", "1Gi"), amounts("", "1Gi")) }
	checkPodCases(t, map[string]podCase{
		"it has its size":     {roomy.sizing(1.01, 1, a), nil},
		"up in place":         {roomy.sizing(2, 4, a), []string{"Resize a 2 4Gi"}},
		"down in place":       {crowded.sizing(0.5, 1, a), []string{"Resize a 500m 0"}},
		"room is given once":  {roomy.sizing(3, 1, sizedPod("a", "1", "1Gi", job), sizedPod("b", "1", "1Gi", liveJob)), []string{"Resize a 3 0", "Migrate b 3 0"}},
		"moved live":          {crowded.sizing(2, 1, sizedPod("a", "1", "1Gi", liveJob)), []string{"Migrate a 2 0"}},
		"not for a few more":  {crowded.sizing(1.05, 1, sizedPod("a", "1", "1Gi", liveJob)), []string{"NearlyFits"}},
		"a VM first":          {full(9).sizing(2, 1, sizedPod("a", "1", "1Gi", liveJob)), []string{"AwaitingVM", "AddVMs 1 pool/a"}},
		"queued with no VM":   {full(1).sizing(2, 1, sizedPod("a", "1", "1Gi", liveJob)), []string{"Resize a 2 0", "NoRoom"}},
		"a replica evicted":   {crowded.sizing(2, 1, a, sibling), []string{"Evict a 2 0"}},
		"never the only one":  {crowded.sizing(2, 1, a), []string{"Resize a 2 0", "CannotRelocate"}},
		"never a job":         {crowded.sizing(2, 1, sizedPod("a", "1", "1Gi", job), sibling), []string{"Resize a 2 0", "CannotRelocate"}},
		"nor restarted":       {roomy.sizing(1, 2, sizedPod("a", "1", "1Gi", job, restarts)), []string{"CannotRelocate"}},
		"what room there is":  {cluster(pool("a", vm("n", cpuPod(2000)))).sizing(3, 1, sizedPod("a", "1", "1Gi", job)), []string{"Resize a 1980m 0", "CannotRelocate"}},
		"no requests, a move": {roomy.sizing(1, 1, sizedPod("a", "", "", liveJob)), []string{"Migrate a 1 1Gi"}},
		"a memory limit rises although CPU is short": {
			crowded.sizing(1.05, 1.0625, sizedPod("a", "1", "1Gi", liveJob, limited)), []string{"Resize a 0 1088Mi", "NearlyFits"},
		},
		"moved for a little more memory than its limit": {
			cluster(pool("a", vm("n", pod(shape(0, 15))), vm("m"))).sizing(1, 1.0625, sizedPod("a", "1", "1Gi", liveJob, limited)), []string{"Migrate a 0 1088Mi"},
		},
		"not evicted while the webhook is silent": {
			crowded.sizing(2, 1, a, sibling).with(func(s *plan.Snapshot) { s.AdmissionWorks = false }), []string{"Resize a 2 0", "CannotRelocate"},
		},
		"only recommended": {roomy.sizing(2, 4, a).withSizing(func(s *plan.Sizing) { s.Spec.Mode = v1alpha1.SizeRecommend }), []string{"Recommended"}},
		"within the policy": {
			roomy.sizing(3, 0.1, a).withSizing(func(s *plan.Sizing) { s.Spec.Max, s.Spec.Min = amounts("2", ""), amounts("", "512Mi") }), []string{"Resize a 2 512Mi"},
		},
		"not what an HPA divides by": {
			roomy.sizing(2, 4, a).withSizing(func(s *plan.Sizing) { s.Foreign = []corev1.ResourceName{corev1.ResourceCPU} }), []string{"Resize a 0 4Gi"},
		},
		"not past a quota": {
			full(9).sizing(2, 1, sizedPod("a", "1", "1Gi", liveJob)).withSizing(func(s *plan.Sizing) { s.QuotaLeft = plan.Amounts{corev1.ResourceCPU: 0.5} }),
			[]string{"ResourceQuota"},
		},
	})
}

func TestScenario17ASizeThatFitsNoNodeIsCapped(t *testing.T) {
	small := pool("a", vm("n"), vm("m")).sized(4, 8)
	decided := cluster(small).sizing(1, 9, sizedPod("a", "1", "4Gi"), sizedPod("b", "1", "4Gi", on("m"))).after(0)
	size := decided.Sizes[0]
	if memory := size.Containers[0].Requests.Memory().Value(); memory > 8*gib || memory < 7*gib {
		t.Errorf("new pods get %d bytes, want nearly all of a node's 8 GiB", memory)
	}
	if size.Degraded == nil || !strings.Contains(size.Degraded.Message, "9216 MiB") || !strings.Contains(size.Degraded.Message, "8192 MiB") {
		t.Errorf("the policy reports %v, want the estimate and the cap", size.Degraded)
	}
	checkPodCases(t, map[string]podCase{
		"running pods are left alone": {cluster(small).sizing(1, 9, sizedPod("a", "1", "4Gi", liveJob)), []string{"NoNodeIsLargeEnough"}},
		"unless a pool has larger VMs": {
			cluster(small, pool("b")).sizing(1, 9, sizedPod("a", "1", "4Gi", liveJob)), []string{"Resize a 0 8111Mi", "AwaitingVM", "AddVMs 1 pool/b"},
		},
	})
}

func TestScenario18ASpentBudgetIsNeverBypassed(t *testing.T) {
	crashing := func(p *plan.SizedPod) { p.Ready, p.Containers[0].Running, p.SpentBudget = false, false, "budget" }
	spent := func(p *plan.SizedPod) { p.SpentBudget = "budget" }
	crowded := cluster(pool("a", vm("n", pod(shape(0, 15))), vm("m")))
	checkPodCases(t, map[string]podCase{
		"crashing pods grow in place": {
			cluster(pool("a", vm("n"))).sizing(1, 2, sizedPod("a", "1", "1Gi", crashing), sizedPod("b", "1", "1Gi", crashing)),
			[]string{"Resize a 0 2Gi", "Resize b 0 2Gi"},
		},
		"with no room, none is evicted": {
			crowded.sizing(1, 2, sizedPod("a", "1", "1Gi", spent), sizedPod("b", "1", "2Gi", on("m"), spent)), []string{"Resize a 0 2Gi", "BudgetSpent"},
		},
		"nor moved": {crowded.sizing(1, 2, sizedPod("a", "1", "1Gi", liveJob, spent)), []string{"Resize a 0 2Gi", "BudgetSpent"}},
	})
}

func TestAStoppedPodIsResizedOnlyWhereItsKubeletWillFollow(t *testing.T) {
	stopped := func(p *plan.SizedPod) {
		p.Containers[0] = container(amounts("1", "1Gi"), amounts("", "1Gi"))
		p.Ready, p.Containers[0].Running = false, false
	}
	killedAtStart := func(p *plan.SizedPod) { stopped(p); p.Containers[0].KilledAtStart = true }
	stuck := func(p *plan.SizedPod) { killedAtStart(p); p.Containers[0].Stuck = true }
	spent := func(p *plan.SizedPod) { p.SpentBudget = "budget" }
	roomy := cluster(pool("a", vm("n")))
	checkPodCases(t, map[string]podCase{
		"a limit waits for the restart": {roomy.sizing(1, 2, sizedPod("a", "1", "1Gi", stopped)), []string{"AwaitingStart"}},
		"unless that is too short":      {roomy.sizing(1, 2, sizedPod("a", "1", "1Gi", killedAtStart)), []string{"Resize a 0 2Gi"}},
		"stuck replicas go one by one":  {roomy.sizing(1, 1, sizedPod("a", "1", "1Gi", stuck), sizedPod("b", "1", "1Gi", stuck)), []string{"Evict a", "Waiting"}},
		"not under a spent budget":      {roomy.sizing(1, 1, sizedPod("a", "1", "1Gi", stuck, spent)), []string{"BudgetSpent"}},
		"and never a job":               {roomy.sizing(1, 1, sizedPod("a", "1", "1Gi", stuck, job)), []string{"CannotRelocate"}},
	})
}

func TestScenario11ReplicasAndSizesBothFollowCPUAndConverge(t *testing.T) {
	for name, c := range map[string]struct {
		demand       float64
		wantReplicas int
		wantResized  bool
	}{
		"between the bounds, only the count moves": {demand: 2.3, wantReplicas: 5},
		"at the minimum, pods shrink":              {demand: 0.2, wantReplicas: 2, wantResized: true},
		"at the maximum, pods grow":                {demand: 8, wantReplicas: 8, wantResized: true},
	} {
		t.Run(name, func(t *testing.T) {
			const hours = 6
			nodes := cluster(pool("a", vm("n")).sized(64, 64))
			noise, estimator := rand.New(rand.NewPCG(1, 1)), vpa.New(vpa.Peak, vpa.Size{Cores: 1, Bytes: gib})
			replicas, request, resizedAt := 2, amounts("1", "1Gi"), 0
			var memory plan.Memory
			for second := 1; second < hours*3600; second += 2 {
				now := start.Add(time.Duration(second) * time.Second)
				each := c.demand * (1 + 0.03*noise.NormFloat64()) / float64(replicas)
				estimator.Observe(vpa.Sample{At: now, Use: vpa.Size{Cores: each, Bytes: gib / 2}})
				snapshot := nodes.sizing(estimator.Size().Cores, 1, slices.Repeat([]plan.SizedPod{sizedPod("a", request.Cpu().String(), "1Gi")}, replicas)...).Snapshot
				w := evenly(replicas, each).between(2, 8).Workload
				w.Sizing, w.Metrics[0].Resource, w.Metrics[0].Instant = snapshot.Workloads[0].Sizing, corev1.ResourceCPU, true
				for i := range w.Metrics[0].Samples {
					w.Metrics[0].Samples[i].Request = request.Cpu().AsApproximateFloat64()
				}
				snapshot.Workloads[0] = w

				var decided plan.Plan
				decided, memory = plan.Next(snapshot, memory, now)
				to := int(decided.Replicas[0].To)
				if to != replicas && resizedAt > 0 {
					t.Fatalf("%d s after a resize, under the same load: %s", second-resizedAt, decided.Replicas[0].Decision.Message)
				}
				if replicas = to; len(decided.Sizes[0].Resizes) > 0 {
					request, resizedAt = decided.Sizes[0].Resizes[0].Resources[0].Requests, second
				}
			}
			if replicas != c.wantReplicas || resizedAt > 0 != c.wantResized || resizedAt > (hours-2)*3600 {
				t.Errorf("ended with %d replicas of %s, last resized after %d s", replicas, request.Cpu(), resizedAt)
			}
		})
	}
}
