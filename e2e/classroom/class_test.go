package classroom

import (
	"context"
	"log"
	"testing"

	"golang.org/x/sync/errgroup"

	"elasticd.io/elasticd/e2e/lab"
)

const clients = 60

var (
	room        *Room
	assignments []Assignment
)

func TestMain(m *testing.M) {
	lab.Main(lab.Options{Docker: true}, func(l *lab.Lab) int {
		if err := setUp(context.Background(), l); err != nil {
			log.Print(err)
			return 1
		}
		return m.Run()
	})
}

func setUp(ctx context.Context, l *lab.Lab) error {
	if err := ShareImage(l); err != nil {
		return err
	}
	var steps errgroup.Group
	steps.Go(func() (err error) { assignments, err = ShareTown(ctx, l, clients); return err })
	steps.Go(func() (err error) { room, err = Open(ctx, l); return err })
	return steps.Wait()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestClassIsServedThroughGrowthAndKills(t *testing.T) {
	t.Parallel()
	must(t, room.Deploy(t.Context()))
	must(t, room.AwaitPolicy(t.Context()))
	outcome, err := room.Teach(t.Context(), assignments, t.Output())
	must(t, err)
	if outcome.Peak.Ready < 2 || outcome.Peak.VMs < 2 {
		t.Errorf("the service grew only to %+v", outcome.Peak)
	}
}
