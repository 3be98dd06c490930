package observe

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/observe/usage"
	"elasticd.io/elasticd/vpa"
)

func TestAPolicyCoversThePodsOfItsTarget(t *testing.T) {
	owned := func(kind, name string) string {
		return `labels: {pod-template-hash: 5d8}, ownerReferences: [{apiVersion: v, kind: ` + kind + `, name: ` + name + `, uid: u, controller: true}]`
	}
	for _, c := range []struct {
		kind, metadata string
		want           bool
	}{
		{"Pod", `name: web`, true},
		{"Pod", `name: web-x7, annotations: {elasticd.io/first-name: web}`, true},
		{"Pod", `name: web-x7`, false},
		{"Deployment", owned("ReplicaSet", "web-5d8"), true},
		{"Deployment", owned("ReplicaSet", "web-api-5d8"), false},
		{"Deployment", owned("ReplicaSet", "web-api"), false},
		{"StatefulSet", owned("StatefulSet", "web"), true},
		{"StatefulSet", owned("Job", "web"), false},
		{"CronJob", owned("Job", "web-29981520"), true},
		{"CronJob", owned("Job", "web-2"), false},
	} {
		policies := parse[[]v1alpha1.ElasticPolicy](t, `[{metadata: {namespace: a}, spec: {size: {}, targetRef: {apiVersion: v, name: web, kind: `+c.kind+`}}}]`)
		for namespace, want := range map[string]bool{"a": c.want, "b": false} {
			pod := parse[corev1.Pod](t, `metadata: {namespace: `+namespace+`, `+c.metadata+`}`)
			if got := len(newCoverage(policies, nil).SizePolicies(&pod)) == 1; got != want {
				t.Errorf("%s web covers {%s} in %s: got %t, want %t", c.kind, c.metadata, namespace, got, want)
			}
		}
	}
}

func TestEachOOMKillCountsOnceAndAtTheLimitItHad(t *testing.T) {
	pod := func(limit, status string) *corev1.Pod {
		return new(parse[corev1.Pod](t, `{spec: {containers: [{name: c, resources: {limits: {memory: `+limit+`}}}]},
			status: {containerStatuses: [{name: c, resources: {limits: {memory: 100}}, `+status+`}]}}`))
	}
	const killed = `{terminated: {reason: OOMKilled, containerID: first, exitCode: 137}}`
	var observer Observer
	observer.NoticePod(pod("100", `state: {running: {}}`), pod("500", `state: `+killed))
	observer.NoticePod(pod("500", `state: `+killed), pod("500", `lastState: `+killed))
	observer.NoticePod(pod("500", `state: {running: {}}`), pod("500", `state: {terminated: {reason: Error, exitCode: 1}}`))
	if kills := observer.kills.take(); len(kills) != 1 || kills[0].bytes != 100 {
		t.Errorf("got %v, want one kill at 100 bytes", kills)
	}
	resized := pod("500", `state: `+killed)
	resized.Generation = 2
	observer.NoticePod(pod("100", `state: {running: {}}`), resized)
	if kills := observer.kills.take(); len(kills) != 0 {
		t.Errorf("got %v for a resized pod that was killed at start, and may have had its old limit", kills)
	}
}

func TestLearningSurvivesARestartAndMissingSamples(t *testing.T) {
	now, request := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), vpa.Size{Cores: 1, Bytes: 1 << 30}
	policy := new(parse[v1alpha1.ElasticPolicy](t, `spec: {size: {estimator: Peak}}`))
	feed := func(l *learner, cores float64, lasting time.Duration, complete bool) {
		for end := now.Add(lasting); now.Before(end); now = now.Add(time.Second) {
			l.learn([]usage.Container{{At: now, Cores: cores, WorkingSetBytes: 1 << 20}, {At: now}}, complete)
		}
	}
	first := newLearner(policy, "c", request, now)
	if feed(first, 0.1, 6*time.Hour, false); first.Size() != request {
		t.Errorf("samples of only some pods changed the size to %v", first.Size())
	}
	if feed(first, 2, time.Minute, false); first.Size().Cores < 2 {
		t.Errorf("the busiest pod uses 2 cores, and the size is %v", first.Size())
	}
	policy.Status.Size = &v1alpha1.SizeStatus{Containers: []v1alpha1.ContainerSize{{Name: "c", Learned: first.estimate("c", now).Learned}}}
	if second := newLearner(policy, "c", request, now); second.Size() != first.Size() {
		t.Errorf("after a restart the size is %v, want %v", second.Size(), first.Size())
	}
}
