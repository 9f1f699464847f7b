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
	var rounds []*round
	for _, hook := range bundle.Hooks {
		rounds = append(rounds, newRound(ctx, c, only(hook, bundle), ""))
	}
	rounds = append(rounds, newRound(ctx, c, bundle, like))
	if c.Err() != nil {
		return answer.Fit{}
	}
	var scenes []source.Scene
	for _, r := range rounds {
		scenes = append(scenes, r.scene)
	}
	simulations, last := c.Prepare(ctx, scenes...), len(rounds)-1
	var hooks answer.Fit
	for i, hook := range rounds[:last] {
		alone := hook.play(ctx, c, simulations[i](), review)
		for _, w := range alone.Workloads {
			w.Spare = nil
			w.Notes = append(w.Notes, "It is a Helm hook, so it is tried alone and takes no room from the others.")
			hooks.Workloads, hooks.Hooks = append(hooks.Workloads, w), append(hooks.Hooks, w.Workload)
		}
		hooks.Refused = append(hooks.Refused, alone.Refused...)
	}
	result := rounds[last].play(ctx, c, simulations[last](), review)
	result.Notes = review.Notes()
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
	alone := &manifest.Bundle{Workloads: []*manifest.Workload{w}, Documents: bundle.Documents, Nodes: bundle.Nodes, Catalog: bundle.Catalog}
	for _, companion := range bundle.Companions {
		alone.Companions = append(alone.Companions, companion.DeepCopyObject())
	}
	return alone
}

// round is workloads that are tried together: one hook, or all the others.
type round struct {
	bundle         *manifest.Bundle
	scene          source.Scene
	tenants        map[string]*tenant
	plans          []*plan
	residents      []resident
	residentsKnown bool
}

// newRound returns nil after a failure.
func newRound(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle, like string) *round {
	operated := readOperated(ctx, c, bundle)
	scene := source.Scene{Applied: bundle.Companions, Like: like, Removable: map[types.UID]bool{}}
	tenants := map[string]*tenant{}
	var plans []*plan
	for _, w := range bundle.Workloads {
		if tenants[w.Ref.Namespace] == nil {
			tenants[w.Ref.Namespace] = readTenant(ctx, c, w.Ref.Namespace, bundle, operated)
		}
		p := newPlan(ctx, c, w, tenants[w.Ref.Namespace])
		if c.Err() != nil {
			return nil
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
	return &round{bundle: bundle, scene: scene, tenants: tenants, plans: plans, residents: residents, residentsKnown: residentsKnown}
}

// play leaves the verdict to its caller, and of the refusals gives only those of pods.
func (r *round) play(ctx context.Context, c *source.Cluster, simulator *source.Simulation, review *apply.Review) answer.Fit {
	bundle, like := r.bundle, r.scene.Like
	result := answer.Fit{Skipped: bundle.Skipped, Unexamined: bundle.Unexamined}
	if simulator == nil {
		return result
	}
	simulator.Complete = simulator.Complete && r.residentsKnown
	result.AddedNodes = settleAdded(ctx, c, simulator, r.residents, r.tenants)

	var trials []*trial
	for _, p := range r.plans {
		t := &trial{plan: p, cluster: c, simulator: simulator}
		t.run(ctx, len(r.plans) == 1)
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
