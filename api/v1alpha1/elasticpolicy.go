package v1alpha1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ElasticPolicy says how one workload is scaled.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=epol,categories=elasticd
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Target,type=string,JSONPath=.spec.targetRef.name
// +kubebuilder:printcolumn:name=Min,type=integer,JSONPath=.spec.replicas.min
// +kubebuilder:printcolumn:name=Max,type=integer,JSONPath=.spec.replicas.max
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=.status.replicas
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=.status.decision.message
type ElasticPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ElasticPolicySpec `json:"spec"`
	// +optional
	Status ElasticPolicyStatus `json:"status,omitzero"`
}

// ElasticPolicyList is a list of ElasticPolicies.
//
// +kubebuilder:object:root=true
type ElasticPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ElasticPolicy `json:"items"`
}

// ElasticPolicySpec names a workload and what elasticd decides for it.
type ElasticPolicySpec struct {
	TargetRef TargetRef `json:"targetRef"`
	// Replicas lets elasticd set the replica count.
	// +optional
	Replicas *Replicas `json:"replicas,omitempty"`
	// Size lets elasticd set the pods' CPU and memory.
	// +optional
	Size *Size `json:"size,omitempty"`
	// Placement steers new pods to the best hosts.
	// +optional
	Placement *Placement `json:"placement,omitempty"`
	// Migration lets the pods be moved live.
	// +optional
	Migration *MigrationPolicy `json:"migration,omitempty"`
}

// TargetRef is a pod or what owns pods, in the policy's namespace. For replicas it needs a scale subresource.
type TargetRef struct {
	// +kubebuilder:validation:MaxLength=320
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?v[a-z0-9]+$`
	APIVersion string `json:"apiVersion"`
	// +kubebuilder:validation:Pattern=`^[A-Za-z][A-Za-z0-9]{0,62}$`
	Kind string `json:"kind"`
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$`
	Name string `json:"name"`
	// Resource is the kind's plural, needed only where that is not the lower-case kind plus "s".
	// +kubebuilder:validation:Pattern=`^[a-z][-a-z0-9]{0,62}$`
	// +optional
	Resource string `json:"resource,omitempty"`
}

// Replicas bounds and drives a replica count. With no metrics and no queries it aims at 70% CPU.
//
// +kubebuilder:validation:XValidation:rule="self.min <= self.max",message="must not be above spec.replicas.max",fieldPath=".min"
// +kubebuilder:validation:XValidation:rule="self.min > 0 || (has(self.queries) && size(self.queries) > 0) || (has(self.metrics) && self.metrics.exists(m, m.type in ['Object', 'External']))",message="0 needs a query, or an Object or External metric: with no pods, nothing else could start the workload again",fieldPath=".min"
type Replicas struct {
	// +kubebuilder:default=1
	// +kubebuilder:validation:Minimum=0
	// +optional
	Min int32 `json:"min"`
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	// +optional
	Max int32 `json:"max,omitempty"`
	// Metrics are as in autoscaling/v2. Pods, Object and External metrics are read from Prometheus.
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Metrics []autoscalingv2.MetricSpec `json:"metrics,omitempty"`
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	// +optional
	Queries []Query `json:"queries,omitempty"`
	// Behavior is as in autoscaling/v2.
	// +optional
	Behavior *autoscalingv2.HorizontalPodAutoscalerBehavior `json:"behavior,omitempty"`
}

// Query asks for one replica for each PerReplica of a PromQL result.
type Query struct {
	// +kubebuilder:validation:Pattern=`^[a-zA-Z0-9][-_.a-zA-Z0-9]{0,62}$`
	Name string `json:"name"`
	// Query sees only series of the policy's namespace. Several results are added up.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=4096
	Query      string            `json:"query"`
	PerReplica resource.Quantity `json:"perReplica"`
}

// ElasticPolicyStatus reports the latest decision.
type ElasticPolicyStatus struct {
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Replicas is the count decided on.
	// +optional
	Replicas int32 `json:"replicas"`
	// +optional
	Decision *Decision `json:"decision,omitempty"`
	// LastChange is the latest decision that changed the count.
	// +optional
	LastChange *Decision `json:"lastChange,omitempty"`
	// +optional
	LastChangeTime metav1.Time `json:"lastChangeTime,omitzero"`
	// +optional
	Size *SizeStatus `json:"size,omitempty"`
}
