package v1alpha1

const (
	// PolicyLabel puts a pod under the ElasticPolicy of that name in its namespace, whoever owns the pod.
	PolicyLabel = "elasticd.io/policy"
	// PlacedAnnotation names the node that elasticd chose for a pod. It is empty if none had room.
	PlacedAnnotation = "elasticd.io/placed"
)

// Placement ranks hosts by the weighted sum of three terms from 0 to 1. With all weights 0, the least recently used wins.
type Placement struct {
	// Newness weighs how new the host is.
	// +kubebuilder:default=0.4
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1
	// +optional
	Newness *float64 `json:"newness,omitempty"`
	// Ease weighs how little it is loaded, and how few tasks it fails.
	// +kubebuilder:default=0.4
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1
	// +optional
	Ease *float64 `json:"ease,omitempty"`
	// Throughput weighs the chance that it completes a task in the next 10 seconds.
	// +kubebuilder:default=0.2
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1
	// +optional
	Throughput *float64 `json:"throughput,omitempty"`
}
