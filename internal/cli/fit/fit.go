// Package fit plays the applying of workloads: past quota, then through the scheduler and the kubelets.
package fit

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
)

// Fit tries the bundle's workloads in order, each beside those before it. If like names a node, it also counts how
// many such nodes would have to be added.
func Fit(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle, like string) answer.Fit {
	addAutoscaled(ctx, c, bundle)
	operated := readOperated(ctx, c, bundle)
	result := answer.Fit{Skipped: bundle.Skipped, Unexamined: bundle.Unexamined}
	scene := source.Scene{Applied: bundle.Companions, Like: like, Removable: map[types.UID]bool{}}
	tenants := map[string]*tenant{}
	var plans []*plan
	for _, w := range bundle.Workloads {
		if tenants[w.Ref.Namespace] == nil {
			tenants[w.Ref.Namespace] = readTenant(ctx, c, w.Ref.Namespace, bundle, operated)
		}
		p := newPlan(ctx, c, w, tenants[w.Ref.Namespace])
		if c.Err() != nil {
			return result
		}
		plans = append(plans, p)
		sample := *p.model
		sample.Spec.Volumes = p.Volumes(sample.Spec.Volumes, p.Name)
		scene.Pods = append(scene.Pods, &sample)
		for _, pod := range slices.Concat(p.old, p.current) {
			scene.Removable[pod.UID] = true
		}
	}
	simulator := c.Simulate(ctx, scene)
	if simulator == nil {
		return result
	}

	var trials []*trial
	for _, p := range plans {
		t := &trial{plan: p, cluster: c, simulator: simulator}
		t.run(ctx, len(plans) == 1)
		trials = append(trials, t)
	}
	if like != "" && simulator.Complete {
		result.Growth = grow(ctx, trials, like)
	} else if like != "" {
		result.Growth = &answer.Growth{Like: like, Obstacle: "these workloads: you may not read enough of the cluster to count them."}
	}
	c.Fail(simulator.Err())
	if !simulator.Complete {
		askGuard(ctx, c, trials, bundle.Companions)
	}
	for _, t := range trials {
		result.Workloads = append(result.Workloads, t.result)
	}
	result.Verdict, result.Header = verdictOf(result), c.Header("Fit")
	return result
}

func verdictOf(result answer.Fit) answer.Verdict {
	some := func(verdict answer.Verdict) bool {
		return slices.ContainsFunc(result.Workloads, func(w answer.WorkloadFit) bool { return w.Verdict == verdict })
	}
	switch {
	case some(answer.DoesNotFit):
		return answer.DoesNotFit
	case some(answer.CannotTell) || len(result.Unexamined) > 0:
		return answer.CannotTell
	}
	return answer.Fits
}
