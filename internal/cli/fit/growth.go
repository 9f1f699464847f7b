package fit

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/workload"
)

// shortfall is where a trial stopped for lack of a node.
type shortfall struct {
	// pod is the replica that found none, and index its place among the replicas.
	pod   *v1.Pod
	index int
	// allowed is how many replicas, that one included, quota would still let exist.
	allowed int
}

// grow goes on with the replicas that found no node, and adds a node like the given one whenever the next finds none.
func grow(ctx context.Context, trials []*trial, like string) *answer.Growth {
	g := &grower{Growth: answer.Growth{Like: like, Nodes: new(0)}}
	for _, t := range trials {
		if t.cutShort {
			return &answer.Growth{Like: like, Obstacle: t.Ref.String() + ": " + tooManyWithAffinity}
		}
		if t.short == nil {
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
	_, replicas := t.replicas(nil)
	index, left := -1, t.short.allowed
	for r := range replicas {
		if index++; index == t.result.Wanted || left == 0 {
			break
		}
		switch {
		case index < t.short.index || r.placed:
			continue
		case t.tooMany():
			return tooManyWithAffinity
		case index == t.short.index:
			r.pod = t.short.pod
		default:
			t.create(r)
		}
		if obstacle := g.place(ctx, t, r.pod); obstacle != "" {
			return obstacle
		}
		t.placed++
		t.removeOld(ctx)
		left--
	}
	return ""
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
