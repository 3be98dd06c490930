package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// JobAuthorPolicy is the admission policy that lets only those who may create Jobs write an ElasticJob.
	JobAuthorPolicy = "elasticd-job-author"
	// JobLabel names the ElasticJob on its Jobs and pods.
	JobLabel = "elasticd.io/job"
	// MostPartitions bounds the Jobs that one ElasticJob makes.
	MostPartitions = 2000

	// JobPoolsAnnotation lists, on a namespace, the pools that its ElasticJobs may use.
	JobPoolsAnnotation = "elasticd.io/job-pools"
	// JobCoresAnnotation bounds, on a namespace, the CPU that its ElasticJobs request together.
	JobCoresAnnotation = "elasticd.io/job-cores"
	// JobPriorityAnnotation bounds, on a namespace, the priority of its ElasticJobs.
	JobPriorityAnnotation = "elasticd.io/job-priority"
)

// ElasticJob is work in equal partitions, each of which runs as a Job on the host that suits it.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=ejob,categories=elasticd
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,42}[a-z0-9])?$')",message="the name may have up to 44 lower-case letters, digits and dashes"
// +kubebuilder:printcolumn:name=Phase,type=string,JSONPath=.status.phase
// +kubebuilder:printcolumn:name=Done,type=integer,JSONPath=.status.done
// +kubebuilder:printcolumn:name=Partitions,type=integer,JSONPath=.status.partitions
// +kubebuilder:printcolumn:name=Running,type=integer,JSONPath=.status.running
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=.status.decision.message
type ElasticJob struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ElasticJobSpec `json:"spec"`
	// +optional
	Status ElasticJobStatus `json:"status,omitzero"`
}

// ElasticJobList is a list of ElasticJobs.
//
// +kubebuilder:object:root=true
type ElasticJobList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ElasticJob `json:"items"`
}

// ElasticJobSpec says what to run. Only priority, maxParallel, deadline and cancelled can be changed.
type ElasticJobSpec struct {
	// Template is a pod template. Its containers get ELASTICD_PARTITION, from 1, ELASTICD_PARTITIONS, and both as
	// ELASTICD_SHARD, such as 3/8. It is kept raw, so that one bad template cannot stop the daemon from reading others.
	// +kubebuilder:pruning:PreserveUnknownFields
	Template runtime.RawExtension `json:"template"`
	// Partitions is a number, or auto.
	// +kubebuilder:default=auto
	// +kubebuilder:validation:XValidation:rule="type(self) == string ? self == 'auto' : self >= 1 && self <= 2000",message="must be auto, or a number from 1 to 2000"
	// +optional
	Partitions intstr.IntOrString `json:"partitions,omitzero"`
	// Work is about how long one pod would take for all of it. By default that is learned from an earlier job with the same containers.
	// +optional
	Work Duration `json:"work,omitzero"`
	// Before runs once before any partition, and After once they have all succeeded.
	// +optional
	Before *Step `json:"before,omitempty"`
	// +optional
	After *Step `json:"after,omitempty"`
	// DependsOn names the ElasticJobs of this namespace that must succeed first.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MaxLength=44
	// +optional
	DependsOn []string `json:"dependsOn,omitempty"`
	// Priority orders the jobs of a namespace, the highest first.
	// +kubebuilder:validation:Minimum=-100
	// +kubebuilder:validation:Maximum=100
	// +optional
	Priority int32 `json:"priority,omitempty"`
	// MaxParallel bounds the tasks that run at once.
	// +kubebuilder:default=100
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=2000
	// +optional
	MaxParallel int32 `json:"maxParallel,omitempty"`
	// Retries is how often a partition or step that fails is run again.
	// +kubebuilder:default=3
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=20
	// +optional
	Retries *int32 `json:"retries,omitempty"`
	// Deadline fails the job this long after its creation.
	// +optional
	Deadline Duration `json:"deadline,omitzero"`
	// RerunStragglers declares that two copies of a partition may run at once. The first to succeed counts.
	// +optional
	RerunStragglers bool `json:"rerunStragglers,omitempty"`
	// Balance keeps a task from a slow host if a faster one will finish it sooner. Without it, any free room is used.
	// +kubebuilder:default=true
	// +optional
	Balance *bool `json:"balance,omitempty"`
	// Cancelled stops the job, and keeps its record.
	// +optional
	Cancelled bool `json:"cancelled,omitempty"`

	// +kubebuilder:default={}
	// +optional
	Placement *Placement `json:"placement,omitempty"`
	// Size sizes later tasks from earlier ones.
	// +optional
	Size *Size `json:"size,omitempty"`
	// +optional
	Migration *MigrationPolicy `json:"migration,omitempty"`
}

// Step is the template's first container with these fields in place of its own.
type Step struct {
	// +optional
	Image string `json:"image,omitempty"`
	// +optional
	Command []string `json:"command,omitempty"`
	// +optional
	Args []string `json:"args,omitempty"`
}

// JobPhase is how far an ElasticJob is.
type JobPhase string

// The phases.
const (
	JobQueued    JobPhase = "Queued"
	JobRunning   JobPhase = "Running"
	JobSucceeded JobPhase = "Succeeded"
	JobFailed    JobPhase = "Failed"
	JobCancelled JobPhase = "Cancelled"
)

// Ended is true of a phase that never changes again.
func (p JobPhase) Ended() bool { return p == JobSucceeded || p == JobFailed || p == JobCancelled }

// ElasticJobStatus sums up the tasks. Each task's own record is on its Job.
type ElasticJobStatus struct {
	// +optional
	Phase JobPhase `json:"phase,omitempty"`
	// Partitions is fixed before the first one starts.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2000
	// +optional
	Partitions int32 `json:"partitions,omitempty"`
	// Done counts partitions, and Running and Failures count tasks.
	// +optional
	Done int32 `json:"done"`
	// +optional
	Running int32 `json:"running"`
	// +optional
	Failures int32 `json:"failures"`
	// Fitness is 1 over the variance of the times at which the job's slots are expected to finish, in 1/s².
	// +optional
	Fitness float64 `json:"fitness,omitempty"`
	// +optional
	Started metav1.Time `json:"started,omitzero"`
	// +optional
	Ended metav1.Time `json:"ended,omitzero"`
	// Decision says what the job waits for, or why it ended.
	// +optional
	Decision *Decision `json:"decision,omitempty"`
}
