package plan

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/autoscaler/plan/fit"
	"elasticd.io/elasticd/heat"
	"elasticd.io/elasticd/tsm"
)

// Snapshot is the cluster and the cloud at one moment, with the work under way.
type Snapshot struct {
	Workloads []Workload
	Pools     []Pool
	Nodes     []Node
	// Pending are the pods that wait for a node.
	Pending    []Pod
	DaemonSets []*fit.Shape
	Moves      []Move
	Jobs       []Job
	// Outcomes are those of each namespace's tasks.
	Outcomes map[string][]tsm.Outcome
	// AdmissionWorks is true if the webhook has answered within the last minute.
	AdmissionWorks bool
	// Quota is nil while Nova's limits are unknown.
	Quota *heat.Quota
	// MaxServers bounds all pools together; 0 is no bound.
	MaxServers int
}

// Pool is a NodePool and its stacks.
type Pool struct {
	Name   string
	Spec   v1alpha1.NodePoolSpec
	Status v1alpha1.NodePoolStatus
	Stacks []heat.Stack
	Flavor heat.Flavor
	// Problem, if set, means that Stacks cannot be relied on.
	Problem *Cause
	// Loading is true until the first attempt to read the stacks has ended.
	Loading bool
}

// Node is any node of the cluster, in a pool or not.
type Node struct {
	Name        string
	UID         types.UID
	ProviderID  string
	Labels      map[string]string
	Taints      []corev1.Taint
	Allocatable corev1.ResourceList
	Created     time.Time
	// Ready is the kubelet's Ready condition, which last changed at ReadySince.
	Ready      corev1.ConditionStatus
	ReadySince time.Time
	// Protection says why the node must stay, whatever its pods are.
	Protection string
	// Cores is the CPU in use, if Measured.
	Cores    float64
	Measured bool
	Pods     []Pod
}

// Pod is a pod that has not ended.
type Pod struct {
	Namespace, Name string
	UID             types.UID
	Shape           *fit.Shape
	Standing
	// PlacedAt is when a pod that elasticd placed was made.
	PlacedAt time.Time
	// Nominated is the node on which the scheduler is making room for this pending pod, or that elasticd has just chosen.
	Nominated string
	// Obstacle says why no new VM would let this pending pod start.
	Obstacle string
	// Refusal is the scheduler's reason for leaving the pod pending since RefusedSince.
	Refusal      string
	RefusedSince time.Time
}

func (p Pod) subject() string { return "pod/" + p.Namespace + "/" + p.Name }

// Workload is an ElasticPolicy and its target.
type Workload struct {
	// UID and Generation are the policy's.
	UID        types.UID
	Generation int64
	Namespace  string
	Target     v1alpha1.TargetRef
	Spec       v1alpha1.Replicas
	// Unscaled is true, and Spec is empty, for a policy with no replicas section.
	Unscaled bool
	// Sizing is nil for a policy with no size section.
	Sizing *Sizing
	// Placed is true of a policy with a placement section. Unplaced counts the pods that have started without it.
	Placed   bool
	Unplaced int
	// Problem, if set, means that the target must be left alone.
	Problem *Cause
	Current int32
	// Replicas leaves out pods that have ended or are terminating.
	Replicas []Replica
	Metrics  []Metric
	// NextPod is the likely shape of a new replica, or nil if there is no pod to tell from.
	NextPod *fit.Shape
	// Quota, if set, is the ResourceQuota that leaves room for only QuotaRoom more such pods.
	Quota     string
	QuotaRoom int
}

// Replica is one pod of a workload.
type Replica struct {
	Name, Node string
	// Started is zero while the pod is Pending.
	Started    time.Time
	Ready      bool
	ReadySince time.Time
	// CPU tells idle pods from busy ones, whatever the metrics are.
	CPU Sample
}

// MetricKind says how a metric's readings relate to its Target.
type MetricKind int

// The kinds of metric.
const (
	// Utilization is the pods' use over their requests.
	Utilization MetricKind = iota
	// PodAverage is the mean of a value over the pods.
	PodAverage
	// PerReplica is one value, divided by the replica count.
	PerReplica
	// Level is one value that more replicas bring down.
	Level
)

// Metric is one goal of a policy, and the latest readings for it.
type Metric struct {
	Name   string
	Kind   MetricKind
	Target float64
	// Resource is set for a metric of CPU or memory, and Container if that is of one container.
	Resource  corev1.ResourceName
	Container string
	// IsCPU marks a metric that a starting pod distorts.
	IsCPU bool
	// Instant marks readings of one second, which are too noisy to take one by one.
	Instant bool
	// Problem, if set, says why there are no readings.
	Problem string
	// Samples has an entry for each replica if the kind is Utilization or PodAverage. Otherwise Value is set.
	Samples []Sample
	Value   float64
}

// Sample is one pod's reading.
type Sample struct {
	Measured       bool
	Value, Request float64
	// From is when the period that the reading covers began.
	From time.Time
}
