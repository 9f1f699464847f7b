package fit

import (
	"context"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/pinning"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/workload"
)

// pins is what a trial learns of pinning as it places replicas.
type pins struct {
	tally pinning.Tally
	// surveyed tells that all nodes have been looked at once.
	surveyed bool
	// removed counts the old pods whose nodes have been surveyed since they left.
	removed int
	// noted counts the new replicas that are wanted.
	noted int
	// unmapped counts those whose hugepages the host has taken, and unmappedSpare the spare ones.
	unmapped, unmappedSpare int
}

// nextIsSpare tells that every wanted replica has a node.
func (t *trial) nextIsSpare() bool { return t.pins.noted >= t.result.Wanted-t.result.Placed }

// nodesMatter is false for an ordinary pod, which no node would pin.
func (t *trial) nodesMatter() bool {
	return t.simulator.Complete && numa.IntentOf(t.model) != numa.Indifferent
}

// hasChoiceOfNodes tells whether a survey is of use. A DaemonSet's pods have no choice.
func (t *trial) hasChoiceOfNodes() bool {
	return t.nodesMatter() && t.Kind != workload.DaemonSet && t.result.Wanted > 0
}

// surveyPinning looks at every node that could take a new replica, since the scheduler may not choose as the simulation
// does. After the first replica, only a node that an old pod leaves can join those.
func (t *trial) surveyPinning(ctx context.Context, pod *v1.Pod) {
	first, gone := !t.pins.surveyed, t.played.Removed[t.pins.removed:]
	if !first && (len(gone) == 0 || t.nextIsSpare()) || !t.hasChoiceOfNodes() {
		return
	}
	t.pins.surveyed = true
	t.pins.removed += len(gone)
	left := sets.New[string]()
	for _, old := range gone {
		left.Insert(old.Spec.NodeName)
	}
	counts := func(node string) bool { return first || left.Has(node) }
	for _, p := range t.simulator.PinningAnywhere(ctx, pod, t.result.Wanted-t.result.Placed-t.pins.noted, counts) {
		t.pins.tally.AddElsewhere(p)
	}
}

// notePinning takes in a replica that has just been placed.
func (t *trial) notePinning(pod *v1.Pod, node string) {
	if !t.nodesMatter() || t.nextIsSpare() && numa.IntentOf(pod) != numa.Plain {
		return
	}
	p, unmapped := t.simulator.PinningOfLatest(pod, node), &t.pins.unmappedSpare
	if !t.nextIsSpare() {
		t.pins.noted++
		t.pins.tally.Add(p)
		unmapped = &t.pins.unmapped
	}
	if p.Has(numa.HostPages) {
		*unmapped++
	}
}

func (t *trial) concludePinning(ctx context.Context) {
	tally := &t.pins.tally
	if t.played != nil && t.nodesMatter() {
		if !t.pins.surveyed && t.hasChoiceOfNodes() {
			// No replica has been tried, as when all are running. The next that is replaced may still go to any node.
			next := t.played.Step(t.played.Steps)
			t.simulator.Prepare(next)
			t.surveyPinning(ctx, next.Pod)
		}
		for _, pod := range t.played.Staying {
			if p, stays := t.simulator.PinningOfResident(pod); stays {
				tally.Add(p)
			}
		}
	}
	switch {
	case !tally.Empty():
	case t.simulator.Complete:
		tally.AddUnplaced(t.model, pinning.NoNode)
	default:
		tally.AddUnplaced(t.model, pinning.Unread)
	}
	t.result.Pinning = tally.Answer(t.model)
	t.discountUnmapped()
}

// discountUnmapped takes out the replicas that a kubelet would admit, and that could not map their hugepages.
func (t *trial) discountUnmapped() {
	if t.pins.unmapped > 0 && t.result.Fit != nil {
		t.result.Verdict, t.result.Fit, t.result.Spare = answer.DoesNotFit, new(*t.result.Fit-t.pins.unmapped), nil
		t.note("%s would get a node, but not the hugepages that its host has taken.", words.Count(t.pins.unmapped, "more replica"))
	} else if t.pins.unmappedSpare > 0 && t.result.Spare != nil {
		t.result.Spare = new(*t.result.Spare - t.pins.unmappedSpare)
		t.note("The spare room leaves out %s whose hugepages a host has taken.", words.Count(t.pins.unmappedSpare, "replica"))
	}
}
