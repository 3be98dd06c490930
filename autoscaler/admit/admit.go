// Package admit is the one webhook. It applies what the planner has published: it gives new pods their sizes and
// hosts, and prepares those that may be moved.
package admit

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/observe"
	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/checkpoint"
	"elasticd.io/elasticd/checkpoint/podspec"
)

// silentAfter is how long the webhook may go uncalled before nothing is evicted for its size.
const silentAfter = time.Minute

// Webhook changes new pods.
type Webhook struct {
	Cache client.Reader
	Clock clock.PassiveClock

	calledAt atomic.Pointer[time.Time]
	placer   placer
}

// Works says whether the API server has called lately.
func (w *Webhook) Works() bool {
	at := w.calledAt.Load()
	return at != nil && w.Clock.Since(*at) < silentAfter
}

// Handle implements admission.Handler. It never refuses a pod.
func (w *Webhook) Handle(ctx context.Context, request admission.Request) admission.Response {
	w.calledAt.Store(new(w.Clock.Now()))
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	// The patch is between two encodings of ours, so that it cannot drop a field that we do not know.
	pod.Namespace = request.Namespace
	before, _ := json.Marshal(&pod) //nolint:errchkjson // It was just decoded.
	warnings, err := w.change(ctx, &pod, ptr.Deref(request.DryRun, false))
	if err != nil {
		return admission.Allowed("").WithWarnings("elasticd left the pod as it is: " + err.Error())
	}
	after, _ := json.Marshal(&pod) //nolint:errchkjson // As above.
	return admission.PatchResponseFromRaw(before, after).WithWarnings(warnings...)
}

func (w *Webhook) change(ctx context.Context, pod *corev1.Pod, dryRun bool) (warnings []string, err error) {
	if _, restored := pod.Annotations[checkpoint.RestoreAnnotation]; restored {
		return nil, nil
	}
	coverage, err := observe.CoverageIn(ctx, w.Cache, pod.Namespace)
	if err != nil {
		return nil, err
	}
	if policies := coverage.SizePolicies(pod); len(policies) == 1 {
		if err := w.size(ctx, pod, policies[0]); err != nil {
			return nil, err
		}
	}
	if placement := coverage.Placement(pod); placement != nil && pod.Spec.NodeName == "" && !metav1.HasAnnotation(pod.ObjectMeta, v1alpha1.PlacedAnnotation) {
		w.place(ctx, pod, placement, dryRun)
	}
	if coverage.MigrationPolicy(pod) != nil {
		if obstacle := plan.StartObstacle(pod); obstacle != "" {
			return []string{"elasticd cannot move this pod: it " + obstacle}, nil
		}
		podspec.Prepare(pod)
	}
	return nil, nil
}

func (w *Webhook) size(ctx context.Context, pod *corev1.Pod, policy *v1alpha1.ElasticPolicy) error {
	var ranges corev1.LimitRangeList
	var quotas corev1.ResourceQuotaList
	for _, each := range []client.ObjectList{&ranges, &quotas} {
		if err := w.Cache.List(ctx, each, client.InNamespace(pod.Namespace), client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
	}
	changes := observe.PublishedChanges(pod, policy, ranges.Items)
	if len(changes) == 0 {
		return nil
	}
	sized := pod.DeepCopy()
	plan.RememberAuthored(sized)
	v1alpha1.SetResources(&sized.Spec, changes)
	// A pod at its author's size is better than none.
	if observe.QuotaAdmits(quotas.Items, sized) || !observe.QuotaAdmits(quotas.Items, pod) {
		*pod = *sized
	}
	return nil
}
