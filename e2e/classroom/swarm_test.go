package classroom

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/autoscaler/plan"
	"elasticd.io/elasticd/e2e/lab"
	"elasticd.io/elasticd/e2e/rig"
)

// engine is a server that runs dockerd.
type engine struct {
	*testing.T
	id, ip string
}

func (e engine) sh(script string) string {
	e.Helper()
	output, err := room.OnServer(e.id, "set -e; "+script)
	must(e.T, err)
	return strings.TrimSpace(output)
}

// awaitOutput runs a script until it prints that.
func (e engine) awaitOutput(script, want string) {
	e.Helper()
	must(e.T, rig.Await(e.Context(), func() error {
		if output, err := room.OnServer(e.id, script); err != nil || strings.TrimSpace(output) != want {
			tasks, _ := room.OnServer(e.id, "docker stack ps --no-trunc walkability")
			return fmt.Errorf("%s: got %q, want %q\n%s", script, output, want, tasks)
		}
		return nil
	}))
}

// startEngines takes its servers from a pool, whose taint keeps pods off them.
func startEngines(t *testing.T) (manager, other engine) {
	script, err := room.bootScript("swarm", "systemctl start docker")
	must(t, err)
	must(t, room.CreatePool(t.Context(), rig.Pool{Name: "swarm", Max: 2, Flags: []string{"--min", "2", "--cloud-init", script}}))
	var nodes corev1.NodeList
	must(t, rig.Await(t.Context(), func() error {
		if err := room.Cluster.List(t.Context(), &nodes, client.MatchingLabels{rig.TeamLabel: "swarm"}); err != nil || len(nodes.Items) == 2 {
			return err
		}
		return fmt.Errorf("%d of 2 servers have booted", len(nodes.Items))
	}))
	var engines []engine
	for _, node := range nodes.Items {
		e := engine{t, plan.ServerID(node.Spec.ProviderID), node.Status.Addresses[0].Address}
		e.awaitOutput("docker info --format '{{.Swarm.LocalNodeState}}'", "inactive")
		e.sh("docker load --input " + sharedImage)
		engines = append(engines, e)
	}
	return engines[0], engines[1]
}

func TestSwarmStackServesARequestOnTwoNodes(t *testing.T) {
	t.Parallel()
	stack, err := os.ReadFile(filepath.Join(room.Checkout, "manifests", "walkability", "swarm.yaml"))
	must(t, err)
	must(t, os.WriteFile(filepath.Join(room.SharedStoreDir(), "swarm.yaml"), stack, 0o644))
	image, err := os.ReadFile(filepath.Join(room.Checkout, "dist", "walkability.id"))
	must(t, err)

	manager, other := startEngines(t)
	// The default range for overlay networks would take in the lab's own.
	manager.sh("docker swarm init --default-addr-pool 10.88.0.0/16 --advertise-addr " + manager.ip)
	other.sh("docker swarm join --token " + manager.sh("docker swarm join-token --quiet worker") + " " + manager.ip)
	manager.sh(fmt.Sprintf(`docker node update --label-add walkability=serve "$(hostname)"
		echo %s | docker secret create walkability-token -
		echo the-token-of-the-workers | docker secret create walkability-broker-token -
		WALKABILITY_IMAGE=%s WALKABILITY_CITY=%s docker stack deploy --resolve-image never --compose-file %s/swarm.yaml walkability`,
		token, strings.TrimSpace(string(image)), sharedCity, lab.SharedStore))
	manager.awaitOutput("docker stack services --format '{{.Name}} {{.Replicas}}' walkability | sort", "walkability_serve 1/1\nwalkability_worker 2/2")

	// With no worker beside serve, the scores can only come from the other node.
	manager.sh("docker service update --detach --no-resolve-image --constraint-add node.role==worker walkability_worker")
	manager.awaitOutput("docker ps --quiet --filter name=walkability_worker", "")
	ctx, cancel := context.WithTimeout(t.Context(), lessonTimeout)
	defer cancel()
	must(t, newStudent(manager.ip+":8080", assignments[0]).work(ctx))
}
