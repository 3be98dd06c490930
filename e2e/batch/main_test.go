// Package batch tests ElasticJobs and placement, with the shipped examples and images.
package batch

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/e2e/lab"
	"elasticd.io/elasticd/e2e/rig"
)

var r *rig.Rig

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "3")
	lab.Main(lab.Options{}, func(l *lab.Lab) int {
		var err error
		if r, err = rig.Install(context.Background(), l); err == nil {
			err = r.StartDaemon(context.Background())
		}
		if err != nil {
			log.Print(err)
			return 1
		}
		return m.Run()
	})
}

// tenant is one test's namespace, and the team of its pool.
type tenant struct {
	*testing.T
	name string
}

func newTenant(t *testing.T, name string) tenant {
	n := tenant{t, name}
	n.must(r.Cluster.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	n.await(func() error { return r.Cluster.Get(t.Context(), n.key("default"), &corev1.ServiceAccount{}) })
	t.Cleanup(func() {
		for _, d := range rig.Decisions(r.Daemon) {
			if t.Failed() && (d.Namespace == name || strings.Contains(d.Subject, "/"+name)) {
				t.Log(d.Time.Format("15:04:05.0"), d.Action, d.Subject, d.Message)
			}
		}
	})
	return n
}

func (n tenant) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: n.name, Name: name}
}

func (n tenant) must(errs ...error) {
	n.Helper()
	if err := errors.Join(errs...); err != nil {
		n.Fatal(err)
	}
}

func (n tenant) await(check func() error) {
	n.Helper()
	n.must(rig.Await(n.Context(), check))
}

// job runs elasticctl job, and gives all that it said.
func (n tenant) job(input string, args ...string) string {
	command := r.CtlCommand(n.Context(), append([]string{"job", "-n", n.name}, args...)...)
	command.Stdin = strings.NewReader(input)
	output, err := command.CombinedOutput()
	return fmt.Sprint(string(output), err)
}

func has(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in:\n%s", part, text)
		}
	}
	return nil
}
