package site

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

const (
	// ReadyMessage is what labd logs once every service answers.
	ReadyMessage = "the lab is ready"
	// SharedStore is where every server sees State.Shared.
	SharedStore = "/srv/shared"
	// CgroupRecord is the name under which the parent of the servers' cgroups is saved.
	CgroupRecord = "cgroup"
)

// Spec says what a lab runs and where that was installed.
type Spec struct {
	OpenStackOnly bool
	// Cache is the folder that outlives labs.
	Cache string
	// PasteDir holds the unpacked packages with OpenStack's paste files.
	PasteDir string
	// CRIUDir holds the unpacked packages of CRIU and its libraries.
	CRIUDir string
	// DockerDir holds the unpacked package of Docker, once a program has asked for it.
	DockerDir string
	// ProductDir holds the binaries built from the checkout.
	ProductDir string
	// Programs maps names such as kubelet to paths without symbolic links.
	Programs map[string]string
}

// State is the folder of one running lab. Its path is the lab's name.
type State string

// Path returns the path of a file in the folder.
func (s State) Path(elements ...string) string {
	return filepath.Join(string(s), filepath.Join(elements...))
}

// Logs is the folder with a log for each process and a folder for each server.
func (s State) Logs() string { return s.Path("log") }

// PKI is the folder with the cluster's keys and certificates.
func (s State) PKI() string { return s.Path("pki") }

// Kubeconfig is the cluster administrator's kubeconfig.
func (s State) Kubeconfig() string { return s.Path("admin.kubeconfig") }

// CloudsYAML is the file with the logins to OpenStack.
func (s State) CloudsYAML() string { return s.Path("clouds.yaml") }

// EnterScript runs its arguments, or a shell, inside the lab.
func (s State) EnterScript() string { return s.Path("enter") }

// Labd is the lab's own copy of labd, which a rebuild does not change.
func (s State) Labd() string { return s.Path("labd") }

// Images is the OCI archive that every node imports.
func (s State) Images() string { return s.Path("images.tar") }

// Shared is the folder that all servers share.
func (s State) Shared() string { return s.Path("shared") }

// Server is the folder of a server that runs.
func (s State) Server(id string) string { return s.Path("servers", id) }

// ServerPID is the file with the ID, as the lab sees it, of a server's first process.
func (s State) ServerPID(id string) string { return filepath.Join(s.Server(id), "pid") }

// ServerLogs is a server's /var/log, which outlives it.
func (s State) ServerLogs(hostname, id string) string {
	return filepath.Join(s.Logs(), "servers", hostname+"."+id)
}

// ServerRecord is the name under which a server's description is saved.
func ServerRecord(id string) string { return filepath.Join("servers", id, "server") }

// Save stores value for the lab's other processes.
func (s State) Save(name string, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode %s: %w", name, err)
	}
	return os.WriteFile(s.Path(name+".json"), data, 0o600)
}

// Load reads what Save stored.
func (s State) Load(name string, value any) error {
	data, err := os.ReadFile(s.Path(name + ".json"))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// Spec returns what the lab was started with.
func (s State) Spec() (Spec, error) {
	var spec Spec
	err := s.Load("spec", &spec)
	return spec, err
}

// Claim marks the folder as in use until the returned file is closed or its process dies.
func (s State) Claim() (*os.File, error) {
	folder, err := os.Open(string(s))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX); err != nil {
		folder.Close()
		return nil, fmt.Errorf("lock %s: %w", s, err)
	}
	return folder, nil
}

// InUse reports whether a living process has claimed the folder.
func (s State) InUse() bool {
	folder, err := os.Open(string(s))
	if err != nil {
		return false
	}
	defer folder.Close()
	return syscall.Flock(int(folder.Fd()), syscall.LOCK_SH|syscall.LOCK_NB) != nil
}
