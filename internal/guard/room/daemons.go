package room

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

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
	refusing := map[string]bool{}
	var gravest, others []*v1.Node
	for n := 0; n < script.Steps && ctx.Err() == nil; n++ {
		step := script.Step(n)
		node := f.State.Node(step.Node)
		if node == nil {
			continue
		}
		switch v := f.ask(f.view(node), step.Leaving); {
		case v == takes:
			continue
		case step.Replaces == nil || !rollout.IsRunning(step.Replaces):
			others = append(others, node)
		case v == refusesEvenEmpty:
			gravest = append(gravest, node)
		default:
			others = slices.Insert(others, 0, node)[:min(len(others)+1, spareNodes)]
		}
		refusing[node.Name] = true
	}
	if ctx.Err() != nil || len(refusing) == 0 {
		return finishes, ctx.Err()
	}
	shown := slices.Concat(gravest, others)
	for _, node := range shown[:min(len(shown), spareNodes)] {
		f.copy(f.view(node))
	}
	return f.play(ctx, script, script.Steps, func(simulator *simulate.Simulator) simulate.Placer {
		return func(ctx context.Context, step simulate.Step) bool {
			if f.copied[step.Node] {
				return simulator.PlaceStep(ctx, step)
			}
			return !refusing[step.Node]
		}
	})
}
