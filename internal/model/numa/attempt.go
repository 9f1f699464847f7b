package numa

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/zoneset"
)

// depth is how much of an admission has to be right.
type depth uint8

const (
	verdictOnly depth = iota
	followed          // all that can bear on a later pod
	everyDetail
)

// attempt admits one pod to one state. Where the kubelet may go several ways it is run once for each.
type attempt struct {
	*machine
	state
	pod   *Pod
	depth depth
	// coarse keeps only counts of CPUs, and aligns is false if hints could not matter.
	coarse, aligns bool

	reusable struct {
		cpus     cpuSet
		cpuCount zoneset.Amounts[int16]
		cpuZones mask
		devices  [maxDeviceGroups]int32
	}
	// cpuTakers counts the containers that have yet to get their CPUs.
	cpuTakers int
	spares    []spareMemory
	pinned    []block
	need      memoryNeed
	asks      []ask
	// served, if set, is called with the index of each container that has got all it asks for.
	served func(int)

	// oneZone limits the hints to single zones. unpreferred tells that some container got a hint that is not preferred.
	oneZone, unpreferred bool

	refusal refusal.Refusal
	// unmet is set if the kubelet's choice falls short of the alignment that the pod asked for.
	unmet refusal.Refusal
	// waived are the resources that are already known to be short.
	waived []v1.ResourceName
	// endless tells that the kubelet's own search for CPUs would not end.
	endless      bool
	steps, limit int

	// choices are the forks of this run, and chosen counts those that it has passed.
	choices []choice
	chosen  int
	doubt   string // why the first fork was one
}

type choice struct{ taken, of int }

var attempts = sync.Pool{New: func() any { return new(attempt) }}

func newAttempt(m *machine) *attempt {
	a := attempts.Get().(*attempt)
	a.machine, a.steps, a.limit, a.endless, a.choices, a.waived = m, 0, 0, false, a.choices[:0], a.waived[:0]
	return a
}

func (a *attempt) done() {
	a.machine, a.pod, a.served = nil, nil, nil
	attempts.Put(a)
}

// choose is a fork with n ways.
func (a *attempt) choose(n int, doubt string) int {
	if n <= 1 {
		return 0
	}
	if a.chosen == 0 {
		a.doubt = doubt
	}
	if a.chosen == len(a.choices) {
		a.choices = append(a.choices, choice{of: n})
	}
	a.chosen++
	return a.choices[a.chosen-1].taken
}

// nextWay sets up the next run, or reports that every way has been tried.
func (a *attempt) nextWay() bool {
	for ; len(a.choices) > 0; a.choices = a.choices[:len(a.choices)-1] {
		if last := &a.choices[len(a.choices)-1]; last.taken+1 < last.of {
			last.taken++
			return true
		}
	}
	return false
}

// needsHints tells whether zones can bear on the pod's fate. Under best-effort, devices alone are only counted.
func (m *machine) needsHints(p *Pod) bool {
	return m.policy > bestEffort || m.policy == bestEffort && (m.pins(p) || m.laxerThan(p))
}

// run tells whether the kubelet admits the pod, with the alignment that the pod asked for.
func (a *attempt) run(from *state, p *Pod) bool { return a.runKubelet(from, p) && a.meetsRequest() }

// runKubelet restates topologymanager/scope*.go. Containers go in order, and none is reconsidered. If the steps run out,
// it stops early and its result means nothing.
func (a *attempt) runKubelet(from *state, p *Pod) bool {
	a.state = *from
	a.oneZone, a.unpreferred, a.unmet.Cause = a.policy == singleZone, false, ""
	a.pod, a.chosen, a.cpuTakers = p, 0, p.cpuTakers
	a.reusable.cpus, a.reusable.cpuCount, a.reusable.cpuZones = cpuSet{}, zoneset.Amounts[int16]{}, 0
	clear(a.reusable.devices[:len(a.groups)])
	a.spares, a.pinned = a.spares[:0], a.pinned[:0]
	a.steps += stepsPerRun + p.stepsToRead()

	var h hint
	ok := true
	if a.podScope && p.budget != nil {
		return a.admitBudget(p.budget)
	}
	if a.aligns && a.podScope {
		a.ask(&p.Total)
		if h, ok = a.merge(); !ok {
			return false
		}
	}
	for i := range p.Containers {
		if a.outOfSteps() {
			return false
		}
		c := &p.Containers[i]
		if a.aligns && !a.podScope {
			a.ask(c)
			metSoFar := a.unmet.Cause == ""
			if h, ok = a.merge(); metSoFar && len(p.Containers) > 1 {
				a.unmet.Container = c.Name
			}
		}
		if !ok || !a.takeDevices(c, h.zones, p.Containers[i+1:]) || !a.takeCPUs(c, h.zones) || !a.takeMemory(c, i, h) {
			if len(p.Containers) > 1 {
				a.refusal.Container = c.Name
			}
			return false
		}
		if a.served != nil {
			a.served(i)
		}
	}
	return true
}

// finding is the outcome for one pod in one state. It has a refusal if that is Refused, and a doubt if Unknown.
type finding struct {
	outcome Outcome
	refusal refusal.Refusal
	doubt   string
}

// judge finds the outcome on which every way agrees.
func (a *attempt) judge(from *state, p *Pod) (found finding) {
	a.depth, a.coarse, a.aligns, a.choices = verdictOnly, a.countsSuffice(p), a.needsHints(p), a.choices[:0]
	before := a.steps
	admitted := a.run(from, p)
	if !admitted {
		found = finding{outcome: Refused, refusal: a.refusal}
	}
	switch {
	case !admitted && a.failsInEveryWay(a.refusal.Cause):
		a.choices = a.choices[:0]
	case a.waysLeft()*(a.steps-before) > a.limit-a.steps && !a.endless:
		return finding{outcome: Unknown, doubt: DoubtSteps} // sooner than after spending them all
	}
	for !a.outOfSteps() && a.nextWay() {
		if a.run(from, p) != admitted && !a.outOfSteps() {
			return finding{outcome: Unknown, doubt: a.doubt}
		}
	}
	switch {
	case a.endless:
		return finding{outcome: Unknown, doubt: DoubtCPUPick}
	case a.outOfSteps():
		return finding{outcome: Unknown, doubt: DoubtSteps}
	}
	return found
}

// failsInEveryWay tells that a refusal rests on the node's totals or on the pod itself, which no pick changes.
func (a *attempt) failsInEveryWay(cause refusal.Cause) bool {
	return beyondHelp(cause) || cause == refusal.DeviceShortage || cause == refusal.NoHealthyDevice ||
		cause == refusal.ExclusiveCPUs && a.cpu.regular
}

// waysLeft is the least number of runs that are still to come.
func (a *attempt) waysLeft() (ways int) {
	for _, c := range a.choices {
		ways += c.of - 1 - c.taken
	}
	return ways
}

// waives tells whether the pod is judged as if it did not ask for the resource.
func (a *attempt) waives(name v1.ResourceName) bool { return slices.Contains(a.waived, name) }
