package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/chart"
	"headroom.internal/headroom/test/objects"
)

const gpu = "example.com/gpu"

// A scoring is one way to choose among nodes. Each has Headroom's filter, so no pod is rejected.
type scoring struct {
	chart.Series
	// plugins and pluginConfig are the items of YAML lists.
	plugins, pluginConfig string
}

var scorings = []scoring{
	{Series: chart.Series{Name: "LeastAllocated", Colour: chart.Grey}, plugins: "{name: NodeAdmission}"},
	{
		Series: chart.Series{Name: "MostAllocated", Colour: chart.Sand}, plugins: "{name: NodeAdmission}",
		pluginConfig: "{name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated, resources: [{name: " + gpu + ", weight: 1}]}}}",
	},
	{Series: chart.Series{Name: "ZonePacking", Colour: chart.Blue}, plugins: "{name: NodeAdmission}, {name: ZonePacking, weight: 10}"},
}

// result is summed over the runs of a trace.
type result struct{ large, served, gpus, used int }

func (r result) servedPercent() float64 { return 100 * float64(r.served) / float64(max(r.large, 1)) }
func (r result) usedPercent() float64   { return 100 * float64(r.used) / float64(r.gpus) }

func replay(ctx context.Context, t trace, s scoring) (r result, err error) {
	for seed := range uint64(t.runs) {
		if err := r.addRun(ctx, t, s, rand.New(rand.NewPCG(seed+1, 0))); err != nil {
			return r, fmt.Errorf("replaying %s with %s: %w", t.name, s.Name, err)
		}
	}
	return r, nil
}

// addRun drops a pod that is held or would be split, as a user would.
func (r *result) addRun(ctx context.Context, t trace, s scoring, random *rand.Rand) error {
	ctx, stop := context.WithCancel(klog.NewContext(ctx, klog.Logger{}))
	defer stop()
	f, err := newFleet(ctx, t, s)
	if err != nil {
		return err
	}
	var running []*v1.Pod
	total, used, counting := gpusOf(t.machines), 0, t.load == 0
	for i, size := range t.pods(random) {
		for t.load > 0 && float64(used+size.gpus) > t.load*float64(total) {
			at := random.IntN(len(running))
			if err := f.remove(ctx, running[at]); err != nil {
				return err
			}
			used -= int(running[at].Spec.Containers[0].Resources.Limits.Name(gpu, "").Value())
			running, counting = slices.Delete(running, at, at+1), true
		}
		pod := objects.Pod(fmt.Sprint("pod-", i), objects.Spec(objects.Guaranteed(size.String())))
		pod.Namespace, pod.UID, pod.Spec.SchedulerName = "trace", types.UID(pod.Name), names.Scheduler
		served, err := f.schedule(ctx, pod)
		if err != nil {
			return err
		}
		if served {
			running, used = append(running, pod), used+size.gpus
		}
		if counting && size.gpus >= t.large {
			if r.large++; served {
				r.served++
			}
		}
	}
	r.gpus, r.used = r.gpus+total, r.used+used
	return nil
}

func (s size) String() string {
	return fmt.Sprintf("cpu=%d memory=%dMi %s=%d", s.cpus, s.memoryMiB, gpu, s.gpus)
}
