// Package daemon runs the loop as a service: configuration, leader election, health and metrics.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-logr/logr"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/observe/prometheus"
)

// daemon is what the leader and the health endpoints share.
type daemon struct {
	config     Config
	dryRun     bool
	log        *slog.Logger
	manager    manager.Manager
	prometheus *prometheus.Reader
	metrics    *metrics
	pulse      pulse
}

// Run serves until ctx ends or the lease is lost. A dry run takes no lease and writes nothing, so
// it is safe beside a real daemon.
func Run(ctx context.Context, config Config, dryRun bool, log *slog.Logger) (err error) {
	klog.SetSlogLogger(log)
	controllerlog.SetLogger(logr.FromSlogHandler(log.Handler()))
	d := &daemon{config: config, dryRun: dryRun, log: log, metrics: newMetrics()}
	if dryRun {
		d.log = log.With("dryRun", true)
	}
	if source := config.Prometheus; source.URL != "" {
		d.prometheus, err = prometheus.New(prometheus.Config{
			URL: source.URL, CAFile: source.CAFile, BearerTokenFile: source.BearerTokenFile, NamespaceLabel: source.NamespaceLabel,
		})
		if err != nil {
			return fmt.Errorf("prometheus: %w", err)
		}
	}
	if d.manager, err = newManager(config, dryRun); err != nil {
		return err
	}
	if err := d.checkInstalled(ctx); err != nil {
		return err
	}
	if err := d.serveHealth(ctx); err != nil {
		return err
	}
	if err := d.manager.Add(manager.RunnableFunc(d.lead)); err != nil {
		return err
	}
	go d.reportToSystemd(ctx)
	return d.manager.Start(ctx)
}

func newManager(config Config, dryRun bool) (manager.Manager, error) {
	login, err := loadLogin(config.Kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("logging in to Kubernetes: %w; set kubeconfig to the file that `elasticctl install --daemon-kubeconfig` writes", err)
	}
	isTask, _ := labels.Parse(v1alpha1.JobLabel)
	onlyTasks := map[client.Object]cache.ByObject{&batchv1.Job{}: {Label: isTask}}
	return manager.New(login, manager.Options{
		Scheme:                        v1alpha1.NewScheme(),
		Cache:                         cache.Options{DefaultTransform: cache.TransformStripManagedFields(), ByObject: onlyTasks},
		Metrics:                       metricsserver.Options{BindAddress: "0"},
		LeaderElection:                !dryRun,
		LeaderElectionID:              v1alpha1.LeaderLease,
		LeaderElectionNamespace:       v1alpha1.Namespace,
		LeaderElectionReleaseOnCancel: true,
	})
}

func loadLogin(kubeconfig string) (*rest.Config, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	login, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, nil).ClientConfig()
	if err != nil {
		return nil, err
	}
	if login.Insecure {
		return nil, errors.New("the kubeconfig turns off TLS verification")
	}
	// The API server's own fairness does the limiting.
	login.QPS = -1
	return login, nil
}

func (d *daemon) checkInstalled(ctx context.Context) error {
	const timeout = 30 * time.Second
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	// The second is the newest kind, which an upgrade may have left out.
	for _, list := range []client.ObjectList{&v1alpha1.NodePoolList{}, &v1alpha1.ElasticJobList{}} {
		if err := d.manager.GetAPIReader().List(ctx, list, client.Limit(1)); err != nil {
			return fmt.Errorf("reading elasticd's objects from %s: %w; check that it is up and that `elasticctl install` has been run", d.manager.GetConfig().Host, err)
		}
	}
	return nil
}
