package admit

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"elasticd.io/elasticd/api/v1alpha1"
)

const (
	probeInterval  = 20 * time.Second
	requestTimeout = 10 * time.Second
)

// Serve answers the API server until ctx ends. The certificate is a self-signed one for the host in address.
func (w *Webhook) Serve(ctx context.Context, listener net.Listener, address string, certificate tls.Certificate, cluster kubernetes.Interface, log *slog.Logger) error {
	// Only those who may read the webhook's configuration learn the path, so tenants cannot ask for one another's sizes.
	path := "/" + rand.Text()
	routes := http.NewServeMux()
	routes.Handle("POST "+path, &admission.Webhook{Handler: w})
	server := &http.Server{
		Handler: routes, ReadTimeout: requestTimeout, IdleTimeout: time.Hour, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
		TLSConfig: &tls.Config{MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{certificate}},
	}
	callUs := admissionv1.WebhookClientConfig{
		URL: new("https://" + address + path), CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]}),
	}
	work, ctx := errgroup.WithContext(ctx)
	context.AfterFunc(ctx, func() { _ = server.Close() })
	work.Go(func() error {
		if err := server.ServeTLS(listener, "", ""); !errors.Is(err, http.ErrServerClosed) {
			return fmt.Errorf("serving the webhook: %w", err)
		}
		return nil
	})
	work.Go(func() error { w.keepRegistered(ctx, cluster, callUs, log); return nil })
	return work.Wait()
}

// keepRegistered points the API server here, again if `elasticctl install` has undone that, and checks that it calls.
func (w *Webhook) keepRegistered(ctx context.Context, cluster kubernetes.Interface, callUs admissionv1.WebhookClientConfig, log *slog.Logger) {
	worked := false
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		err := register(ctx, cluster, callUs)
		if err == nil {
			err = w.awaitCall(ctx, cluster)
		}
		switch {
		case err == nil && !worked:
			log.Info("admitting pods")
		case err != nil && !errors.Is(ctx.Err(), context.Canceled):
			log.Warn("new pods are not sized, placed or prepared for moves; check that the API server can reach webhook.advertise", "error", err)
		}
		worked = err == nil
	}, probeInterval)
}

func register(ctx context.Context, cluster kubernetes.Interface, callUs admissionv1.WebhookClientConfig) error {
	configurations := cluster.AdmissionregistrationV1().MutatingWebhookConfigurations()
	configuration, err := configurations.Get(ctx, v1alpha1.Webhook, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for i, webhook := range configuration.Webhooks {
		if url := webhook.ClientConfig.URL; url == nil || *url != *callUs.URL {
			configuration.Webhooks[i].ClientConfig = callUs
			if configuration, err = configurations.Update(ctx, configuration, metav1.UpdateOptions{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// awaitCall offers the API server a pod, as a dry run, until that reaches the webhook.
func (w *Webhook) awaitCall(ctx context.Context, cluster kubernetes.Interface) error {
	const retryInterval = 200 * time.Millisecond
	before := w.calledAt.Load()
	probe := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "webhook-probe"},
		Spec:       corev1.PodSpec{ServiceAccountName: "elasticd", Containers: []corev1.Container{{Name: "probe", Image: "probe"}}},
	}
	var refusal error
	if err := wait.PollUntilContextCancel(ctx, retryInterval, true, func(ctx context.Context) (bool, error) {
		_, refusal = cluster.CoreV1().Pods(v1alpha1.Namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return w.calledAt.Load() != before, nil
	}); err != nil {
		return errors.Join(errors.New("the API server does not call the webhook"), refusal)
	}
	return nil
}
