package room

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/simulate"
)

// ofDaemons asks each node on its own, since a DaemonSet's pods do not compete. Only a few of those that refuse are
// copied, to say why.
func (f *forecast) ofDaemons(ctx context.Context) (simulate.Course, error) {
	nodes := f.allNodes()
	slices.SortFunc(nodes, func(a, b *v1.Node) int { return cmp.Compare(a.Name, b.Name) })
	script := f.Script(nodes)
	// The script's model has the tolerations that the controller adds.
	f.pod = admission.NewPod(script.Model)
	refusing, shown := f.askDaemonNodes(ctx, script)
	if ctx.Err() != nil || len(refusing) == 0 {
		return finishes, ctx.Err()
	}
	for _, node := range shown {
		f.copy(f.view(node))
	}
	return f.play(ctx, script, script.Steps, func(simulator *simulate.Simulator) simulate.Placer {
		return func(ctx context.Context, step simulate.Step) bool {
			if f.copied[step.Node] {
				return simulator.PlaceStep(ctx, step)
			}
			return !refusing.Has(step.Node)
		}
	})
}

// askDaemonNodes names the nodes that refuse their new pods, and picks some that show best what is wrong. Every node is
// judged by its size and sifted. Only those that the bound of the work allows are asked with their pods.
func (f *forecast) askDaemonNodes(ctx context.Context, script *simulate.Script) (refusing sets.Set[string], shown []*v1.Node) {
	refusing = sets.New[string]()
	var tooSmall, tooFull, unserved []*v1.Node
	for n := 0; n < script.Steps && ctx.Err() == nil; n++ {
		step := script.Step(n)
		node := f.State.Node(step.Node)
		if node == nil || admission.Exempt(node) {
			continue
		}
		view := f.view(node)
		// A node that has no running pod may be what holds the controller back, so it gets a further allowance.
		served := step.Replaces != nil && rollout.IsRunning(step.Replaces)
		v := takes
		switch {
		case f.ask(simulate.Node{Object: node, Knowledge: view.Knowledge}, nil) == refusesEvenEmpty:
			v = refusesEvenEmpty
		case f.mayAsk() || !served && f.measured < 2*mostPods:
			v = f.ask(view, step.Leaving)
		case f.plainlyFull(view, step.Leaving):
			v = refuses
		}
		switch {
		case v == takes:
			continue
		case !served:
			unserved = append(unserved, node)
		case v == refusesEvenEmpty && !simulate.MayLeave(node, f.Workload.Kind):
			tooSmall = append(tooSmall, node)
		default:
			tooFull = append(tooFull, node)
		}
		refusing.Insert(node.Name)
	}
	shown = slices.Concat(tooSmall, tooFull, unserved)
	return refusing, shown[:min(len(shown), spareNodes)]
}
