// Package cli is the commands of elasticctl.
package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	controllerlog "sigs.k8s.io/controller-runtime/pkg/log"

	"elasticd.io/elasticd/api/v1alpha1"
)

// app is what every command shares. Results go to Out, and progress to ErrOut.
type app struct {
	genericiooptions.IOStreams
	kubectl *genericclioptions.ConfigFlags
}

// New builds the command tree.
func New(streams genericiooptions.IOStreams) *cobra.Command {
	controllerlog.SetLogger(logr.Discard())
	a := &app{streams, genericclioptions.NewConfigFlags(true)}
	// TLS is always verified.
	a.kubectl.Insecure = nil
	root := &cobra.Command{
		Use:          "elasticctl",
		Short:        "Install elasticd, manage its pools, run jobs, move pods and see its decisions",
		SilenceUsage: true,
	}
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.ErrOut)
	a.kubectl.AddFlags(root.PersistentFlags())

	pool := &cobra.Command{Use: "pool", Short: "Create, list and delete pools of VMs", Args: cobra.NoArgs, RunE: func(command *cobra.Command, _ []string) error {
		return command.Help()
	}}
	pool.AddCommand(a.poolCreateCommand(), a.poolListCommand(), a.poolDeleteCommand())
	root.AddCommand(a.installCommand(), pool, a.statusCommand(), a.planCommand(), a.migrateCommand(), a.drainCommand())
	root.AddCommand(a.jobCommand(), a.simulateCommand())
	return root
}

// withCluster makes the body of a command that needs Kubernetes.
func (a *app) withCluster(run func(ctx context.Context, cluster client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		cluster, err := a.connect()
		if err == nil {
			err = run(command.Context(), cluster, args)
		}
		if meta.IsNoMatchError(err) {
			return fmt.Errorf("%w; elasticd needs Kubernetes 1.33 or later, and `elasticctl install`", err)
		}
		return err
	}
}

func (a *app) connect() (client.Client, error) {
	login, err := a.kubectl.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	if login.Insecure {
		return nil, errors.New("the kubeconfig turns off TLS verification; give it the cluster's CA instead")
	}
	login.QPS = -1
	return client.New(login, client.Options{Scheme: v1alpha1.NewScheme(), FieldOwner: "elasticctl"})
}

// say reports progress.
func (a *app) say(format string, args ...any) {
	_, _ = fmt.Fprintln(a.ErrOut, escaped(format, args...))
}

// warnIfNoLeader keeps old status from passing for new. A tenant cannot read the lease, and is told nothing.
func (a *app) warnIfNoLeader(ctx context.Context, cluster client.Client) {
	var lease coordinationv1.Lease
	err := cluster.Get(ctx, client.ObjectKey{Namespace: v1alpha1.Namespace, Name: v1alpha1.LeaderLease}, &lease)
	lasts := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	lapsed := ptr.Deref(lease.Spec.HolderIdentity, "") == "" || lease.Spec.RenewTime == nil || time.Since(lease.Spec.RenewTime.Time) > lasts
	if apierrors.IsNotFound(err) || err == nil && lapsed {
		a.say("Warning: no daemon is running, so nothing is scaled and status is out of date. Try `systemctl status elasticd`.")
	}
}
