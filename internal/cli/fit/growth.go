package fit

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/simulate"
)

// grow goes on with the replicas that found no node, and adds a node like the given one whenever the next finds none.
func grow(ctx context.Context, trials []*trial, like string) *answer.Growth {
	g := &grower{Growth: answer.Growth{Like: like, Nodes: new(0)}}
	for _, t := range trials {
		if t.cutShort {
			return &answer.Growth{Like: like, Obstacle: t.Ref.String() + ": " + tooManyWithAffinity}
		}
		if t.played == nil || len(t.played.Refused) == 0 {
			continue
		}
		if obstacle := g.placeRest(ctx, t); obstacle != "" {
			return &answer.Growth{Like: like, Obstacle: t.Ref.String() + ": " + obstacle}
		}
	}
	return &g.Growth
}

type grower struct {
	answer.Growth
	// newest is the node that was added last, and so the likeliest to have room.
	newest string
}

// placeRest returns why no number of nodes would do, or nothing if all the replicas have one.
func (g *grower) placeRest(ctx context.Context, t *trial) (obstacle string) {
	if t.Kind == workload.DaemonSet || t.model.Spec.NodeName != "" {
		return "its pods are tied to the nodes that refuse them."
	}
	t.played.Play(ctx, t.limit(), func(ctx context.Context, step simulate.Step) bool {
		t.create(step)
		obstacle = g.place(ctx, t, step.Pod)
		return obstacle == ""
	})
	if obstacle == "" && t.tooMany() {
		return tooManyWithAffinity
	}
	return obstacle
}

func (g *grower) place(ctx context.Context, t *trial, pod *v1.Pod) (obstacle string) {
	if t.simulator.PlaceOn(ctx, pod, g.newest) || t.simulator.PlaceAnywhere(ctx, pod) != "" {
		return ""
	}
	var err error
	if g.newest, err = t.simulator.AddNode(); err != nil {
		return err.Error() + "."
	}
	if *g.Nodes++; t.simulator.PlaceOn(ctx, pod, g.newest) {
		return ""
	}
	for _, group := range t.simulator.Survey(ctx, pod).Groups {
		if slices.Contains(group.Nodes, g.newest) {
			return "a new node would refuse its next pod too: " + group.Reason + "."
		}
	}
	return "its next pod is tied to nodes that exist."
}
