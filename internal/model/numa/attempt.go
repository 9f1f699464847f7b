package numa

import (
	"slices"
	"sync"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/zoneset"
)

// Work is counted in units of a few nanoseconds, so that a bound gives the same verdict on every machine.
const (
	workPerContainer = 32
	// maxPickWork bounds the search through the kubelet's picks for one pod.
	maxPickWork = 1 << 19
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

	refusal refusal.Refusal
	endless bool
	work    int

	// choices are the forks of this run, and chosen counts those that it has passed.
	choices []choice
	chosen  int
	doubt   string // why the first fork was one
}

type choice struct{ taken, of int }

var attempts = sync.Pool{New: func() any { return new(attempt) }}

func newAttempt(m *machine) *attempt {
	a := attempts.Get().(*attempt)
	a.machine, a.work, a.endless, a.choices = m, 0, false, a.choices[:0]
	return a
}

func (a *attempt) done() {
	a.machine, a.pod = nil, nil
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
	return m.policy > bestEffort || m.policy == bestEffort && m.pins(p)
}

// run restates topologymanager/scope*.go. Containers go in order, and none is reconsidered.
func (a *attempt) run(from *state, p *Pod) bool {
	a.state = *from
	a.pod, a.chosen, a.cpuTakers = p, 0, p.cpuTakers
	a.reusable.cpus, a.reusable.cpuCount, a.reusable.cpuZones = cpuSet{}, zoneset.Amounts[int16]{}, 0
	clear(a.reusable.devices[:len(a.groups)])
	a.spares, a.pinned = a.spares[:0], a.pinned[:0]
	a.work += workPerContainer * len(p.Containers)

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
		c := &p.Containers[i]
		if a.aligns && !a.podScope {
			a.ask(c)
			h, ok = a.merge()
		}
		if !ok || !a.takeDevices(c, h.zones, p.Containers[i+1:]) || !a.takeCPUs(c, h.zones) || !a.takeMemory(c, i, h) {
			if len(p.Containers) > 1 {
				a.refusal.Container = c.Name
			}
			return false
		}
	}
	return true
}

// judge gives the verdict on which every way agrees.
func (a *attempt) judge(from *state, p *Pod) (v Verdict) {
	a.depth, a.coarse, a.aligns, a.choices = verdictOnly, a.countsSuffice(p), a.needsHints(p), a.choices[:0]
	limit := a.work + maxPickWork
	admitted := a.run(from, p)
	if !admitted {
		v.Outcome, v.Refusal = Refused, a.refusal
	}
	for a.nextWay() {
		if a.work > limit || a.run(from, p) != admitted {
			return Verdict{Outcome: Unknown, Doubt: a.doubt}
		}
	}
	if a.endless {
		return Verdict{Outcome: Unknown, Doubt: DoubtCPUPick}
	}
	return v
}

// blamesDRA tells whether the refusal names a device that a ResourceClaim provides.
func blamesDRA(r *refusal.Refusal, p *Pod) bool {
	return slices.ContainsFunc(p.Total.Devices, func(d Amount) bool {
		return d.DRA && (d.Resource == r.Resource || string(d.Resource) == r.Subject)
	})
}
