package main

import (
	"context"
	"slices"
)

// An episode writes a few steps about one subject, starting from whatever the node holds.
type episode struct {
	name       string
	needsZones bool
	write      func(context.Context, *author)
}

var episodes = []episode{
	{name: "preemption", write: preemption},
	{name: "preemption for a zone", needsZones: true, write: zonePreemption},
	{name: "slow termination", write: slowTermination},
	{name: "resize", write: resizing},
	{name: "pinned pods", write: pinnedPods},
	{name: "rollout under quota", write: rollout},
	{name: "mutating policy", write: mutatedRollout},
}

func preemption(ctx context.Context, a *author) {
	for range a.between(1, 3) {
		a.do(ctx, create{workload: a.resident()})
	}
	w := a.preemptor()
	free, nics := a.now.room.free()
	most, _ := a.now.room.without(w.priority).free()
	w.cpu, w.guaranteed = a.cpus(free+cpu, most+cpu), a.oneIn(3)
	if nics < nicsPerNode && a.oneIn(2) {
		w.cpu, w.nics = a.cpus(cpu, free), nics+1
	}
	a.preempt(ctx, w)
}

// zonePreemption has a preemptor for which the node may well have room, but no zone has.
func zonePreemption(ctx context.Context, a *author) {
	largestZone := slices.Max(a.machine.zones)
	for i := 0; i < 4 && (a.now.room.freestZone() == largestZone || a.oneIn(3)); i++ {
		w := a.workload(barePod, surging, surging, recreating, statefulSet)
		w.cpu, w.guaranteed = a.cpus(cpu, min(a.largestFit(true), 5*cpu)), true
		if a.oneIn(6) {
			w.priority = topPriority
		}
		a.do(ctx, create{workload: w})
	}
	w := a.preemptor()
	w.cpu, w.guaranteed = a.cpus(a.now.room.freestZone()+cpu, largestZone), true
	a.preempt(ctx, w)
}

func slowTermination(ctx context.Context, a *author) {
	leaving := a.resident()
	a.do(ctx, create{workload: leaving})
	if !a.runs(leaving) {
		return
	}
	a.do(ctx, remove{names: []string{leaving.name}, slowly: true})
	for range a.between(1, 2) {
		a.do(ctx, create{workload: a.newcomer(a.oneIn(3), a.oneIn(2))})
	}
	a.do(ctx, finishStops{})
}

func resizing(ctx context.Context, a *author) {
	a.clearContenders(ctx)
	var neighbour workload
	for range max(1, 2-len(a.workloads)) {
		neighbour = a.resident()
		a.do(ctx, create{workload: neighbour})
	}
	w := a.workload(barePod)
	w.cpu, w.guaranteed = pick(a.story.random, cpu/2, cpu/2, cpu), a.oneIn(3)
	a.do(ctx, create{workload: w})
	if !a.runs(w) {
		return
	}
	// The kubelet grants the first two sizes and defers the others, unless its CPU policy refuses any change.
	free := a.now.room.ungranted()
	whole := a.machine.allocatable
	w.cpu = pick(a.story.random, w.cpu/2, w.cpu+a.cpus(cpu, free), min(w.cpu+free+cpu, whole), whole, whole)
	refused := w.guaranteed && a.machine.pinsCPUs()
	if refused {
		w.cpu = a.cpus(3*cpu, 6*cpu)
	}
	a.do(ctx, resize{w})
	a.do(ctx, create{workload: a.newcomer(!a.oneIn(3), refused || a.oneIn(2))})
	if len(a.waiting()) > 0 || a.oneIn(3) {
		a.delete(ctx, pick(a.story.random, neighbour, neighbour, neighbour, w))
	}
}

func pinnedPods(ctx context.Context, a *author) {
	leaving := a.resident()
	a.do(ctx, create{workload: leaving})
	w := a.newcomer(true, a.oneIn(2))
	if a.oneIn(2) {
		shy := a.workload(barePod)
		shy.tenant, shy.cpu, shy.pinned, shy.shunsPinned = w.tenant, cpu, true, true
		a.do(ctx, create{workload: shy})
	}
	a.do(ctx, create{workload: w})
	if a.oneIn(3) {
		a.do(ctx, create{workload: a.newcomer(a.oneIn(2), a.oneIn(2))})
	}
	a.delete(ctx, leaving)
}

func rollout(ctx context.Context, a *author) {
	w := a.workload(surging, replacing, recreating, statefulSet)
	w.replicas, w.cpu = a.between(1, 3), a.cpus(cpu, 2*cpu)
	if a.oneIn(3) {
		// Such pods take their zones, or meet the kubelet, in an order that only a single pod or Recreate makes certain.
		w.guaranteed, w.pinned, w.priority = a.oneIn(2), a.oneIn(2), topPriority
		if w.kind = recreating; w.replicas == 1 && a.oneIn(2) {
			w.kind = surging
		}
	}
	next := w
	next.cpu = max(cpu, w.cpu+pick(a.story.random, -cpu, 0, 0, cpu, 2*cpu))
	a.rollOut(ctx, w, next)
}

func mutatedRollout(ctx context.Context, a *author) {
	w := a.workload(surging, replacing, recreating, recreating, statefulSet, statefulSet)
	w.replicas, w.cpu = a.between(1, 2), cpu
	if w.sizedByPolicy = a.oneIn(2); w.sizedByPolicy {
		w.cpu = pick(a.story.random, 0, 0, cpu/10, 4*cpu)
	}
	w.sidecar = a.oneIn(2)
	next := w
	if next.sidecar = a.oneIn(2); !w.sizedByPolicy && w.sidecar && !next.sidecar {
		next.cpu += sidecarCPU // the app takes over the sidecar's share
	}
	a.rollOut(ctx, w, next)
}

// rollOut starts a workload, and updates it under a quota that is just enough or just too small.
func (a *author) rollOut(ctx context.Context, w, next workload) {
	a.do(ctx, create{workload: w})
	a.clearContenders(ctx)
	if !a.runs(w) {
		return
	}
	a.liftQuota(ctx, w.tenant)
	was, will := w.demand(a.machine).cpu, next.demand(a.machine).cpu
	needed := usage{cpu: max(0, will-was) * milliCPU(w.replicas), replicaSets: 1}
	if w.kind == surging {
		needed = needed.plus(usage{cpu: min(was, will), pods: 1})
	}
	slack := pick(a.story.random, usage{}, usage{}, usage{}, usage{cpu: 8 * cpu, pods: 4, replicaSets: 4},
		usage{cpu: -min(needed.cpu, cpu/2)}, usage{pods: -needed.pods}, usage{replicaSets: -1})
	a.do(ctx, setQuota{w.tenant, a.now.used(a.namespace(w.tenant)).plus(needed).plus(slack)})
	next.revision++
	a.do(ctx, update{next})
	if !a.oneIn(4) {
		a.liftQuota(ctx, w.tenant)
	}
}

// makeRoom deletes workloads until half of the node is free, since an episode on a full node tests little.
func (a *author) makeRoom(ctx context.Context) {
	if free, _ := a.now.room.free(); free >= a.machine.allocatable/2 {
		return
	}
	// A waiting pod's zone would depend on which of the others stops first.
	names, left := a.contenders(), a.now.room
	for _, i := range a.story.random.Perm(len(a.workloads)) {
		if free, _ := left.free(); free >= a.machine.allocatable/2 {
			break
		}
		name := a.names()[i]
		names = append(names, name)
		left.residents = slices.DeleteFunc(slices.Clone(left.residents), func(pod resident) bool { return pod.workload == name })
	}
	a.do(ctx, remove{names: slices.Compact(slices.Sorted(slices.Values(names)))})
}

func (a *author) delete(ctx context.Context, w workload) {
	if _, exists := a.workloads[w.name]; exists {
		a.do(ctx, remove{names: []string{w.name}})
	}
}

func (a *author) liftQuota(ctx context.Context, tenant string) {
	if _, limited := a.limits[tenant]; limited {
		a.do(ctx, liftQuota{tenant})
	}
}

func (a *author) preempt(ctx context.Context, w workload) {
	a.clearContenders(ctx)
	if w.demand(a.machine).exclusive {
		w.cpu = min(w.cpu, cpusEachZone*cpu) // the restricted policy would spread a larger pod over two zones
	}
	a.do(ctx, create{workload: w, slowVictims: !a.oneIn(3)})
}

// contenders are the workloads that would race for any room that comes free, however briefly.
func (a *author) contenders() []string {
	names := a.waiting()
	for _, pod := range a.now.room.residents {
		if pod.requested > pod.granted {
			names = append(names, pod.workload)
		}
	}
	return names
}

func (a *author) clearContenders(ctx context.Context) {
	if names := a.contenders(); len(names) > 0 {
		a.do(ctx, remove{names: names})
	}
}

func (a *author) runs(w workload) bool { return !a.ended && a.now.running(w) == w.replicas }
