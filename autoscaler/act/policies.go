package act

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/observe"
	"elasticd.io/elasticd/autoscaler/plan"
)

const (
	// figuresInterval bounds the status writes that carry nothing but new readings.
	figuresInterval = 15 * time.Second
	retryInterval   = 2 * time.Second
	requestTimeout  = 30 * time.Second
)

// Kit is what every action is given.
type Kit struct {
	// Client reads from the cache, and Live from the API server.
	Client  client.Client
	Live    client.Reader
	Clock   clock.Clock
	Journal *Journal
}

// Policies sets replica counts and pod sizes, runs jobs, and writes their status, without making the loop wait.
type Policies struct {
	Kit
	// ReadLog is needed only for jobs.
	ReadLog LogReader
	scales  *observe.Scales
	// busy holds a key for each piece of work under way.
	busy      sync.Map
	justWrote *cache.Expiring
	// refusals holds, by policy, why the API server last refused a resize.
	refusals *cache.Expiring
}

// NewPolicies makes a Policies.
func NewPolicies(kit Kit, scales *observe.Scales) *Policies {
	return &Policies{Kit: kit, scales: scales, justWrote: cache.NewExpiringWithClock(kit.Clock), refusals: cache.NewExpiringWithClock(kit.Clock)}
}

// Apply starts on a plan. If the policy's last one is not done, it drops this one: the next pass makes it again.
func (r *Policies) Apply(ctx context.Context, policy *v1alpha1.ElasticPolicy, decided plan.ReplicaPlan, size plan.SizePlan) {
	if size.Decision.Action != "" {
		r.Journal.Mention(policy, size.Decision)
	}
	r.resize(ctx, policy, size.Resizes)
	if decided.To == decided.From {
		if decided.Decision.Reason != plan.Unscaled {
			r.Journal.Mention(policy, decided.Decision)
		}
		if decided.Decision.Reason == plan.Starting || !r.worthWriting(policy, r.statusAfter(policy, decided, size)) {
			return
		}
	}
	r.alone(ctx, policy.UID, func(ctx context.Context) {
		if err := r.apply(ctx, policy.DeepCopy(), decided, size); client.IgnoreNotFound(err) != nil {
			r.Journal.Failure(policy, "applying a policy", err)
			r.Clock.Sleep(retryInterval)
		}
	})
}

// alone runs work in the background, unless work of the same key is under way.
func (r *Policies) alone(ctx context.Context, key any, work func(context.Context)) {
	if _, busy := r.busy.LoadOrStore(key, nil); busy {
		return
	}
	go func() {
		defer r.busy.Delete(key)
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		work(ctx)
	}()
}

func (r *Policies) apply(ctx context.Context, policy *v1alpha1.ElasticPolicy, decided plan.ReplicaPlan, size plan.SizePlan) error {
	var failure error
	if decided.To != decided.From {
		switch failure = r.scale(ctx, observe.Target{Namespace: policy.Namespace, TargetRef: policy.Spec.TargetRef}, decided); {
		case errors.Is(failure, errRescaled):
			return nil
		case failure != nil:
			decided.Degraded = plan.Because("ScaleRefused", "setting %d replicas: %v", decided.To, failure)
			decided.To, decided.Decision = decided.From, decided.Degraded.Decide(v1alpha1.Hold, decided.Decision.Subject)
		default:
			r.Journal.Record(policy, decided.Decision)
		}
	}
	before := policy.DeepCopy()
	policy.Status = r.statusAfter(policy, decided, size)
	r.justWrote.Set(policy.UID, nil, figuresInterval)
	return errors.Join(failure, r.Client.Status().Patch(ctx, policy, client.MergeFrom(before)))
}

func (r *Policies) statusAfter(policy *v1alpha1.ElasticPolicy, decided plan.ReplicaPlan, size plan.SizePlan) v1alpha1.ElasticPolicyStatus {
	status := *policy.Status.DeepCopy()
	status.ObservedGeneration, status.Replicas, status.Decision = policy.Generation, decided.To, &decided.Decision
	if decided.To != decided.From {
		status.LastChange, status.LastChangeTime = &decided.Decision, metav1.NewTime(r.Clock.Now())
	}
	// What has been learned stays while a problem holds the policy up.
	switch {
	case policy.Spec.Size == nil:
		status.Size = nil
	case size.Decision.Action != "":
		status.Size = &v1alpha1.SizeStatus{Containers: size.Containers, Decision: &size.Decision}
		if decided.Decision.Reason == plan.Unscaled {
			status.Decision = &size.Decision
		}
	}
	refusal, _ := r.refusals.Get(policy.UID)
	refused, _ := refusal.(*plan.Cause)
	decided.Degraded = cmp.Or(decided.Degraded, refused, size.Degraded)
	setConditions(&status.Conditions, decided.Health, policy.Generation, r.Clock.Now())
	return status
}

func (r *Policies) worthWriting(policy *v1alpha1.ElasticPolicy, status v1alpha1.ElasticPolicyStatus) bool {
	if _, recent := r.justWrote.Get(policy.UID); recent {
		status.Decision = policy.Status.Decision
		if status.Size != nil && policy.Status.Size != nil {
			status.Size.Decision = policy.Status.Size.Decision
		}
	}
	return !equality.Semantic.DeepEqual(policy.Status, status)
}
