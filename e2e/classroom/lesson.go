package classroom

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/e2e/rig"
)

const (
	lessonTimeout = 8 * time.Minute
	lookInterval  = 250 * time.Millisecond
)

// Size is the workers' Deployment and pool at one time.
type Size struct{ Replicas, Ready, VMs int32 }

// Outcome is what a lesson came to.
type Outcome struct {
	// Waits has each client's seconds from the common start until it held its scores.
	Waits []float64
	Peak  Size
}

type lesson struct {
	*Room
	out      io.Writer
	began    time.Time
	students []*student

	size    Size
	outcome Outcome
}

// Teach has all clients submit at once. It kills a worker when a quarter of the points are scored,
// and serve with its broker at a half. It fails unless every result equals the command's, and
// the service then shrinks to one worker on one VM. It writes a timeline as it goes.
func (r *Room) Teach(ctx context.Context, assignments []Assignment, out io.Writer) (Outcome, error) {
	ctx, cancel := context.WithTimeout(ctx, lessonTimeout)
	defer cancel()
	l := &lesson{Room: r, out: out, began: time.Now(), outcome: Outcome{Waits: make([]float64, len(assignments))}}
	for _, a := range assignments {
		l.students = append(l.students, newStudent(serviceAddress, a))
	}
	group, working := errgroup.WithContext(ctx)
	for i, s := range l.students {
		group.Go(func() error {
			defer func() { l.outcome.Waits[i] = time.Since(l.began).Seconds() }()
			return s.work(working)
		})
	}
	group.Go(func() error { return l.killAt(working, 0.25, r.Workers) })
	group.Go(func() error { return l.killAt(working, 0.5, r.Serve) })
	group.Go(func() error { return l.watch(working) })
	if err := group.Wait(); err != nil {
		return Outcome{}, err
	}
	l.tell("all %d results equal the command's", len(l.students))
	err := rig.Await(ctx, func() error { return l.checkShrunk(ctx) })
	return l.outcome, err
}

// progress is the share of all points that clients have heard are scored.
func (l *lesson) progress() float64 {
	var done int64
	for _, s := range l.students {
		done += s.done.Load()
	}
	return float64(done) / float64(len(l.students)*pointsEach)
}

func (l *lesson) killAt(ctx context.Context, progress float64, of *appsv1.Deployment) error {
	for l.progress() < progress && ctx.Err() == nil {
		time.Sleep(lookInterval)
	}
	return l.kill(ctx, of, func(pod string) error {
		l.tell("killed %s", pod)
		if l.progress() == 1 {
			return fmt.Errorf("the work was over before %s was killed", pod)
		}
		return nil
	})
}

func (l *lesson) watch(ctx context.Context) error {
	for l.progress() < 1 {
		if _, err := l.look(ctx); err != nil {
			return err
		}
		time.Sleep(lookInterval)
	}
	return nil
}

// look reads the size, and tells of a change.
func (l *lesson) look(ctx context.Context) (pool v1alpha1.NodePool, err error) {
	var workers appsv1.Deployment
	if err := errors.Join(
		l.Cluster.Get(ctx, client.ObjectKeyFromObject(l.Workers), &workers),
		l.Cluster.Get(ctx, client.ObjectKey{Name: workerPool}, &pool),
	); err != nil {
		return pool, err
	}
	now, peak := Size{*workers.Spec.Replicas, workers.Status.ReadyReplicas, pool.Status.Servers}, l.outcome.Peak
	if now != l.size {
		l.tell("replicas %d (%d ready), VMs %d", now.Replicas, now.Ready, now.VMs)
	}
	l.size, l.outcome.Peak = now, Size{max(peak.Replicas, now.Replicas), max(peak.Ready, now.Ready), max(peak.VMs, now.VMs)}
	return pool, nil
}

func (l *lesson) checkShrunk(ctx context.Context) error {
	pool, err := l.look(ctx)
	if err == nil && (l.size != Size{1, 1, 1} || len(pool.Status.Removals) > 0) {
		return fmt.Errorf("the service has not shrunk: %+v, %v", l.size, pool.Status.Holds)
	}
	return err
}

func (l *lesson) tell(format string, args ...any) {
	_, _ = fmt.Fprintf(l.out, "%5.1f s %3.0f%%  %s\n", time.Since(l.began).Seconds(), 100*l.progress(), fmt.Sprintf(format, args...))
}
