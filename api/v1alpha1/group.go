// Package v1alpha1 holds the objects of the elasticd.io API group, and the names that go with them.
//
// +kubebuilder:object:generate=true
// +groupName=elasticd.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	builtin "k8s.io/client-go/kubernetes/scheme"
)

const (
	// Namespace holds the daemon's service account, lease and endpoint.
	Namespace = "elasticd-system"
	// LeaderLease is held by the one daemon that acts.
	LeaderLease = "elasticd"
	// AuthorPolicy is the admission policy that lets only those who may scale a workload write its ElasticPolicy.
	AuthorPolicy = "elasticd-policy-author"
	// PoolLabel names the pool on nodes that joined from a shipped template.
	PoolLabel = "elasticd.io/pool"
	// RemovalTaint keeps new pods off a node that is about to go.
	RemovalTaint = "elasticd.io/removing"
	// Webhook is the MutatingWebhookConfiguration through which new pods get their size and are prepared for moves.
	Webhook = "elasticd"
	// MigrationLabel is "true" on nodes that can checkpoint and restore pods.
	MigrationLabel = "elasticd.io/live-migration"
	// ReasonLabel is on the Migrations that the daemon itself created, and says why.
	ReasonLabel = "elasticd.io/reason"
	// AuthoredAnnotation keeps, as JSON by container, the resources that a pod had before it was first resized.
	AuthoredAnnotation = "elasticd.io/authored-resources"
	// FirstNameAnnotation keeps the name that a moved pod first had, by which its policy knows it.
	FirstNameAnnotation = "elasticd.io/first-name"
)

// The condition types.
const (
	// Ready is true while the daemon can see and drive the object. It is always present.
	Ready = "Ready"
	// Degraded is true while a fault limits what the daemon does. It is always present.
	Degraded = "Degraded"
)

// GroupVersion is the group and version of these objects.
var GroupVersion = schema.GroupVersion{Group: "elasticd.io", Version: "v1alpha1"}

// NewScheme knows these objects and those built into Kubernetes.
func NewScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(builtin.AddToScheme(scheme))
	scheme.AddKnownTypes(GroupVersion, &NodePool{}, &NodePoolList{}, &ElasticPolicy{}, &ElasticPolicyList{}, &Migration{}, &MigrationList{},
		&ElasticJob{}, &ElasticJobList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return scheme
}
