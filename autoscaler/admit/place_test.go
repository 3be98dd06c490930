package admit

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/autoscaler/plan/fit"
	"elasticd.io/elasticd/tsm"
)

func TestExecutorsFillTheirDriversZoneAndThenGoFurther(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	webhook := &Webhook{Clock: clocktesting.NewFakeClock(now), Cache: fake.NewClientBuilder().WithObjects(
		parse[corev1.Pod](t, `{metadata: {namespace: a, name: driver}, spec: {nodeName: near}}`),
		parse[corev1.Node](t, `metadata: {name: near, labels: {topology.kubernetes.io/zone: z}}`),
	).Build()}
	ranking := func() *plan.Ranking {
		r := &plan.Ranking{At: now, Hosts: []tsm.Host{{Name: "excluded", Locale: tsm.Locale{Zone: "z"}}, {Name: "far"}, {Name: "near", Locale: tsm.Locale{Zone: "z"}, Load: 1}}}
		for _, host := range r.Hosts {
			r.Rooms = append(r.Rooms, *fit.NewNode(host.Name, "", map[string]string{"allowed": fmt.Sprint(host.Name != "excluded")}, nil, fit.Resources{MilliCPU: 2000, Pods: 9}))
		}
		return r
	}
	var got []string
	for i := range 6 {
		// The planner has not seen the earlier pods yet.
		webhook.Publish(ranking())
		pod := parse[corev1.Pod](t, `{metadata: {namespace: a, ownerReferences: [{kind: Pod, name: driver, controller: true}]},
			spec: {nodeSelector: {allowed: "true"}, containers: [{name: c, resources: {requests: {cpu: 1}}}]}}`)
		webhook.place(t.Context(), pod, &v1alpha1.Placement{}, i == 0)
		got = append(got, pod.Annotations[v1alpha1.PlacedAnnotation])
	}
	if want := "[near near near far far ]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s, of which the first is a dry run", got, want)
	}
}
