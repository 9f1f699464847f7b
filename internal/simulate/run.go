package simulate

import (
	"context"

	v1 "k8s.io/api/core/v1"
)

// Run is a script as far as it has been played.
type Run struct {
	*Script
	// Placed counts the new pods that have found a node.
	Placed int
	// Refused are the steps whose pods found none. Only a DaemonSet goes on after the first.
	Refused []Step
	// Removed are the pods that have gone.
	Removed []*v1.Pod

	simulator *Simulator
	next      int
	gone      map[*v1.Pod]bool
}

// Placer readies a step's pod with Prepare, and tells whether it then found a node for it.
type Placer func(context.Context, Step) bool

// Start returns a run that has taken no step.
func (s *Simulator) Start(script *Script) *Run {
	return &Run{Script: script, simulator: s, gone: map[*v1.Pod]bool{}}
}

// Roll plays a rollout to its end, and then takes it back.
func (s *Simulator) Roll(ctx context.Context, r Rollout) (course Course) {
	s.Trial(func() {
		run := s.Start(r.Script(s.Nodes()))
		run.Play(ctx, run.Steps, s.PlaceStep)
		course = run.Course(ctx)
	})
	return course
}

// Prepare makes a step's pod and claims exist, and returns the claims that did not before. It may be called again.
func (s *Simulator) Prepare(step Step) (created []*v1.PersistentVolumeClaim) {
	for _, claim := range step.Claims {
		if s.addVolumeClaim(claim) {
			created = append(created, claim)
		}
	}
	if step.Pod.UID == "" {
		s.Create(step.Pod)
	}
	return created
}

// PlaceStep is a Placer that puts the pod on any node which takes it.
func (s *Simulator) PlaceStep(ctx context.Context, step Step) bool {
	s.Prepare(step)
	return s.PlaceAnywhere(ctx, step.Pod) != ""
}

// Play goes on until the script ends, a refusal stops its controller, or limit pods have been placed in all.
// Called again, it first retries the step that stopped it.
func (r *Run) Play(ctx context.Context, limit int, place Placer) {
	for ; r.next < r.Steps && r.simulator.err == nil; r.next++ {
		step := r.Step(r.next)
		r.remove(ctx, step.Leaving)
		if r.Placed >= limit {
			return
		}
		independent := step.Node != ""
		if !independent && len(r.Refused) > 0 {
			step, r.Refused = r.Refused[0], nil
		}
		if place(ctx, step) {
			r.Placed++
		} else if r.Refused = append(r.Refused, step); !independent {
			return
		}
	}
	if r.Done() {
		r.remove(ctx, r.Leaving)
	}
}

// Done tells whether every new pod has a node.
func (r *Run) Done() bool { return r.Placed == r.Steps }

func (r *Run) remove(ctx context.Context, pods []*v1.Pod) {
	for _, pod := range pods {
		if !r.gone[pod] {
			r.gone[pod], r.Removed = true, append(r.Removed, pod)
			r.simulator.Remove(ctx, pod)
		}
	}
}
