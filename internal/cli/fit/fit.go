// Package fit plays the applying of workloads: past quota, then through the scheduler and the kubelets.
package fit

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/apply"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/withhold"
)

// Fit tries the bundle's workloads in order, each beside those before it. If like names a node, it also counts how
// many such nodes would have to be added.
func Fit(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle, like string) answer.Fit {
	c.Plan(bundle.Nodes, bundle.Facts)
	addAutoscaled(ctx, c, bundle)
	review := apply.Try(ctx, c, bundle)
	if c.Saved != nil {
		seal(c.Saved.Salt, bundle)
	}
	var hooks answer.Fit
	for _, hook := range bundle.Hooks {
		alone := play(ctx, c, only(hook, bundle), review, "")
		for _, w := range alone.Workloads {
			w.Spare = nil
			w.Notes = append(w.Notes, "It is a Helm hook, so it is tried alone and takes no room from the others.")
			hooks.Workloads, hooks.Hooks = append(hooks.Workloads, w), append(hooks.Hooks, w.Workload)
		}
		hooks.Refused = append(hooks.Refused, alone.Refused...)
	}
	result := play(ctx, c, bundle, review, like)
	result.Workloads, result.Hooks = append(hooks.Workloads, result.Workloads...), hooks.Hooks
	result.Refused, result.DryRun = slices.Concat(review.Refusals(), hooks.Refused, result.Refused), review.DryRun()
	result.Verdict, result.Header = verdictOf(result), c.Header("Fit")
	return result
}

// seal cuts the templates down as those of a snapshot are, so that the two can be compared.
func seal(salt withhold.Salt, bundle *manifest.Bundle) {
	for _, w := range slices.Concat(bundle.Workloads, bundle.Hooks) {
		if w.Set == nil || !withhold.Restore(w.Object.(metav1.Object), w.Set) {
			salt.Seal(w.Template)
		}
	}
}

// only is the bundle with one workload. A trial changes the companions, so it has copies.
func only(w *manifest.Workload, bundle *manifest.Bundle) *manifest.Bundle {
	alone := &manifest.Bundle{Workloads: []*manifest.Workload{w}, Nodes: bundle.Nodes, Catalog: bundle.Catalog}
	for _, companion := range bundle.Companions {
		alone.Companions = append(alone.Companions, companion.DeepCopyObject())
	}
	return alone
}

// play leaves the verdict to its caller, and of the refusals gives only those of pods.
func play(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle, review *apply.Review, like string) answer.Fit {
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
	residents, residentsKnown := readResidents(ctx, c, bundle)
	for _, r := range residents {
		scene.Pods = append(scene.Pods, r.pod)
	}
	simulator := c.Simulate(ctx, scene)
	if simulator == nil {
		return result
	}
	simulator.Complete = simulator.Complete && residentsKnown
	result.AddedNodes = settleAdded(ctx, c, simulator, residents, tenants)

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
	// The guard knows only the nodes that exist.
	if !simulator.Complete && len(bundle.Nodes)+len(bundle.Facts) == 0 {
		askGuard(ctx, c, trials, bundle.Companions)
	}
	for _, t := range trials {
		result.Refused = append(result.Refused, t.heed(review)...)
		result.Workloads = append(result.Workloads, t.result)
	}
	return result
}

func verdictOf(result answer.Fit) answer.Verdict {
	some := func(verdict answer.Verdict) bool {
		return slices.ContainsFunc(result.Workloads, func(w answer.WorkloadFit) bool { return w.Verdict == verdict })
	}
	switch {
	case some(answer.DoesNotFit) || len(result.Refused) > 0:
		return answer.DoesNotFit
	case some(answer.CannotTell) || len(result.Unexamined) > 0:
		return answer.CannotTell
	}
	return answer.Fits
}
