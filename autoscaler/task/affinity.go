package task

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"elasticd.io/elasticd/api/v1alpha1"
)

func nodeAffinityOf(spec *corev1.PodSpec) *corev1.NodeAffinity {
	if spec.Affinity == nil {
		spec.Affinity = &corev1.Affinity{}
	}
	if spec.Affinity.NodeAffinity == nil {
		spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	return spec.Affinity.NodeAffinity
}

// Prefer steers a pod to a node, if one is given, and notes that it has been placed. A preference allows no node that
// the pod's own rules do not, and strands no pod if the node fills or fails.
func Prefer(meta *metav1.ObjectMeta, spec *corev1.PodSpec, node string) {
	if metav1.SetMetaDataAnnotation(meta, v1alpha1.PlacedAnnotation, node); node == "" {
		return
	}
	preferred := &nodeAffinityOf(spec).PreferredDuringSchedulingIgnoredDuringExecution
	*preferred = append(*preferred, corev1.PreferredSchedulingTerm{Weight: 100, Preference: corev1.NodeSelectorTerm{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}})
}

// Require narrows the nodes that a pod allows.
func Require(spec *corev1.PodSpec, requirement corev1.NodeSelectorRequirement) {
	affinity := nodeAffinityOf(spec)
	if affinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: make([]corev1.NodeSelectorTerm, 1)}
	}
	terms := affinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	for i := range terms {
		terms[i].MatchExpressions = append(terms[i].MatchExpressions, requirement)
	}
}
