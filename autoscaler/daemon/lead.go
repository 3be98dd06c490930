package daemon

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	metricsclient "k8s.io/metrics/pkg/client/clientset/versioned"
	"k8s.io/utils/clock"

	"elasticd.io/elasticd/autoscaler"
	"elasticd.io/elasticd/autoscaler/act"
	"elasticd.io/elasticd/autoscaler/admit"
	"elasticd.io/elasticd/autoscaler/move"
	"elasticd.io/elasticd/autoscaler/observe"
	"elasticd.io/elasticd/autoscaler/observe/agent"
	"elasticd.io/elasticd/autoscaler/observe/usage"
	"elasticd.io/elasticd/autoscaler/task"
	"elasticd.io/elasticd/heat"
)

const (
	// A pass follows each new sample, within these bounds on the pause between passes.
	shortestPause = 100 * time.Millisecond
	longestPause  = 500 * time.Millisecond
	// restFactor keeps the loop to a fifth of a core on a cluster so large that a pass is slow.
	restFactor    = 4
	savedLogLines = 50
)

// lead runs everything that only the leader does. The caches start here, so they are no older than the lease.
func (d *daemon) lead(ctx context.Context) error {
	d.log.Info("leading")
	d.pulse.beat()
	login := d.manager.GetConfig()
	clientset := kubernetes.NewForConfigOrDie(login)
	samples := usage.NewStore(clock.RealClock{})
	cloud := &cloud{log: d.log, login: heat.Login{Cloud: d.config.OpenStack.Cloud, CloudsFile: d.config.OpenStack.CloudsFile}}
	webhook := &admit.Webhook{Cache: d.manager.GetClient(), Clock: clock.RealClock{}}
	loop := d.newLoop(ctx, clientset, samples, cloud)
	agents := &agent.Nodes{}
	moves := &move.Controller{Kit: loop.Kit, Agent: agents.Node, ServerExists: cloud.serverExists}
	loop.AdmissionWorks, loop.Place, loop.Observer.Displaced = webhook.Works, moves.Place, moves.Displaced
	loop.Publish = webhook.Publish
	loop.Policies.ReadLog = func(ctx context.Context, pod *corev1.Pod) ([]byte, error) {
		return task.Log(ctx, clientset, pod, savedLogLines)
	}
	if err := d.watchPods(ctx, loop.Observer); err != nil {
		return err
	}

	work, ctx := errgroup.WithContext(ctx)
	background := func(run func()) { work.Go(func() error { run(); return nil }) }
	background(func() { d.repeat(ctx, loop, samples.Changed()) })
	background(func() { cloud.pollQuota(ctx) })
	background(func() {
		usage.PollMetricsAPI(ctx, metricsclient.NewForConfigOrDie(login), samples, loop.Observer.NamespacesWithoutAgent, loop.Observer.NeedsNodeUse, d.log)
	})
	if d.prometheus != nil {
		background(func() { d.prometheus.Run(ctx) })
	}
	if !d.dryRun {
		background(func() { moves.Run(ctx) })
		work.Go(func() error { return d.serveAgents(ctx, clientset, samples, agents) })
		work.Go(func() error { return d.serveWebhook(ctx, clientset, webhook) })
	}
	return work.Wait()
}

func (d *daemon) watchPods(ctx context.Context, observer *observe.Observer) error {
	pods, err := d.manager.GetCache().GetInformer(ctx, &corev1.Pod{})
	if err != nil {
		return fmt.Errorf("watching pods: %w", err)
	}
	_, err = pods.AddEventHandler(cache.ResourceEventHandlerFuncs{UpdateFunc: func(before, after any) {
		observer.NoticePod(before.(*corev1.Pod), after.(*corev1.Pod))
	}})
	return err
}

func (d *daemon) newLoop(ctx context.Context, clientset kubernetes.Interface, samples *usage.Store, cloud *cloud) *autoscaler.Loop {
	kit := act.Kit{Client: d.manager.GetClient(), Live: d.manager.GetAPIReader(), Clock: clock.RealClock{}}
	kit.Journal = act.NewJournal(d.log, d.newRecorder(ctx, clientset), d.metrics.registry, kit.Clock)
	scales := observe.NewScales(dynamic.NewForConfigOrDie(d.manager.GetConfig()), kit.Clock)
	return &autoscaler.Loop{
		Kit:        kit,
		Observer:   &observe.Observer{Cache: kit.Client, Usage: samples, Scales: scales, Prometheus: d.prometheus},
		Policies:   act.NewPolicies(kit, scales),
		Connect:    cloud.connect,
		Quota:      cloud.quota.Load,
		MaxServers: d.config.MaxServers,
		DryRun:     d.dryRun,
		Drive: func(ctx context.Context, pool *act.Pool) {
			if d.dryRun {
				go pool.Repeat(ctx, pool.Look)
			} else {
				go pool.Repeat(ctx, pool.Step)
			}
		},
	}
}

func (d *daemon) newRecorder(ctx context.Context, clientset kubernetes.Interface) record.EventRecorder {
	if d.dryRun {
		return nil
	}
	// The journal already drops repeats. The defaults would merge and drop distinct decisions.
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		BurstSize: 200, QPS: 1, MaxEvents: 200,
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: clientset.CoreV1().Events("")})
	return broadcaster.NewRecorder(d.manager.GetScheme(), corev1.EventSource{Component: "elasticd"})
}

func (d *daemon) repeat(ctx context.Context, loop *autoscaler.Loop, sampled <-chan struct{}) {
	for ctx.Err() == nil {
		began := time.Now()
		result, err := loop.Pass(ctx)
		took := time.Since(began)
		if err == nil {
			d.metrics.observe(result, took)
			d.pulse.beat()
		} else if ctx.Err() == nil {
			d.log.Error("skipping a pass", "error", err)
		}
		// The first pass is slow only because it waits for the caches.
		time.Sleep(min(max(shortestPause, restFactor*took), restFactor*longestPause))
		select {
		case <-ctx.Done():
		case <-sampled:
		case <-time.After(longestPause - shortestPause):
		}
	}
}
