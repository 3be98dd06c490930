package v1alpha1

// Action is what a Decision does.
type Action string

// The actions. Hold is a decision not to act.
const (
	Hold      Action = "Hold"
	ScaleOut  Action = "ScaleOut"
	ScaleIn   Action = "ScaleIn"
	Resize    Action = "Resize"
	Migrate   Action = "Migrate"
	Migrated  Action = "Migrated"
	KeepPod   Action = "KeepPod"
	Evict     Action = "Evict"
	StartTask Action = "StartTask"
	EndJob    Action = "EndJob"
	AddVMs    Action = "AddVMs"
	RemoveVM  Action = "RemoveVM"
	RemovedVM Action = "RemovedVM"
	KeepVM    Action = "KeepVM"
	BackOff   Action = "BackOff"
	Repair    Action = "Repair"
)

// Decision is the one record behind events, status, logs and `elasticctl plan`.
type Decision struct {
	Action Action `json:"action"`
	// Subject is what the decision is about, such as node/workers-0-1.
	Subject string `json:"subject"`
	// Reason is a stable code for programs.
	Reason string `json:"reason"`
	// Message gives the reason and the figures behind it.
	Message string `json:"message"`
}
