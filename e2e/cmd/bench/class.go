package main

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"elasticd.io/elasticd/api/v1alpha1"
	"elasticd.io/elasticd/e2e/classroom"
	"elasticd.io/elasticd/e2e/lab"
	"elasticd.io/elasticd/e2e/rig"
)

const (
	classClients = 300
	classRounds  = 2
	// classCPUTarget suits the HPA to a burst: even a reading that covers only part of it asks for the whole pool.
	// A small VM lets a worker use 120% of its request, so the usual 70% would ask for 2 workers at most.
	classCPUTarget = 10
)

// class times a class of clients who submit at once, while a worker and the broker are killed. The sides
// differ only in what sets the count of workers: on both, elasticd adds VMs for the pods that are Pending.
func class(ctx context.Context, l *lab.Lab) (samples, error) {
	if err := classroom.ShareImage(l); err != nil {
		return samples{}, err
	}
	progress("scoring %d clients' points with the command", classClients)
	assignments, err := classroom.ShareTown(ctx, l, classClients)
	if err != nil {
		return samples{}, err
	}
	room, err := classroom.Open(ctx, l)
	if err != nil {
		return samples{}, err
	}
	if _, err := room.StartMetricsServer(ctx); err != nil {
		return samples{}, err
	}
	sides := []struct {
		name          string
		prepare       func(context.Context) error
		medians, p95s []float64
	}{
		{name: "elasticd", prepare: room.AwaitPolicy},
		{name: "HPA", prepare: func(ctx context.Context) error { return handToHPA(ctx, room) }},
	}
	for round := range classRounds * len(sides) {
		side := &sides[round%len(sides)]
		progress("round %d, %s", round/len(sides)+1, side.name)
		waits, err := timeClass(ctx, room, side.prepare, assignments)
		if err != nil {
			return samples{}, err
		}
		side.medians, side.p95s = append(side.medians, median(waits)), append(side.p95s, percentile(waits, 95))
		progress("waits: median %.1f s, 95th percentile %.1f s, longest %.1f s", median(waits), percentile(waits, 95), slices.Max(waits))
	}
	for _, side := range sides {
		progress("%-8s medians %.1f, 95th percentiles %.1f", side.name, side.medians, side.p95s)
	}
	return samples{sides[0].medians, sides[1].medians}, nil
}

func timeClass(ctx context.Context, room *classroom.Room, prepare func(context.Context) error, assignments []classroom.Assignment) ([]float64, error) {
	if err := room.Deploy(ctx); err != nil {
		return nil, err
	}
	if err := prepare(ctx); err != nil {
		return nil, err
	}
	outcome, err := room.Teach(ctx, assignments, os.Stderr)
	if err != nil {
		return nil, err
	}
	return outcome.Waits, room.Remove(ctx)
}

// handToHPA replaces the policy with a stock HPA of the same bounds and behaviour, and waits until that has metrics.
func handToHPA(ctx context.Context, room *classroom.Room) error {
	var policy v1alpha1.ElasticPolicy
	if err := room.Cluster.Get(ctx, client.ObjectKeyFromObject(room.Workers), &policy); err != nil {
		return err
	}
	hpa := rig.HPA(room.Workers, policy.Spec.Replicas.Max)
	hpa.Spec.Behavior = policy.Spec.Replicas.Behavior
	hpa.Spec.Metrics[0].Resource.Target.AverageUtilization = new(int32(classCPUTarget))
	if err := errors.Join(room.Cluster.Delete(ctx, &policy), room.Cluster.Create(ctx, hpa)); err != nil {
		return err
	}
	if err := rig.Await(ctx, func() error { return allHPAsMeasure(ctx, room.Rig) }); err != nil {
		return err
	}
	// The HPA has just looked. Starting now would always cost it a whole period.
	time.Sleep(rand.N(stockPeriod))
	return nil
}

// percentile is by nearest rank.
func percentile(values []float64, percent float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(percent/100*float64(len(values))))-1]
}
