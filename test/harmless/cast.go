package main

import "fmt"

// workload is a new one of one replica, for either tenant, with a priority below the top.
func (a *author) workload(kinds ...kind) workload {
	a.created++
	return workload{
		name: fmt.Sprint("w", a.created), tenant: pick(a.story.random, tenants...), kind: pick(a.story.random, kinds...),
		replicas: 1, priority: int32(a.priorities[a.created]),
	}
}

// resident takes a good part of the room that is left.
func (a *author) resident() workload {
	w := a.workload(barePod, barePod, surging, statefulSet)
	w.guaranteed, w.pinned = a.oneIn(2), w.kind == barePod && a.oneIn(4)
	if w.kind == surging && a.oneIn(2) {
		w.replicas = 2
	}
	w.cpu = a.cpus(2*cpu, min(a.largestFit(w.guaranteed)/milliCPU(w.replicas), 6*cpu))
	if _, nics := a.now.room.free(); nics >= int64(w.replicas) && a.oneIn(3) {
		w.nics = 1
	}
	// Two replicas in different zones would tie as victims.
	if w.replicas > 1 && w.demand(a.machine).exclusive || a.oneIn(8) {
		w.priority = topPriority
	}
	return w
}

// newcomer just fits, or just misses.
func (a *author) newcomer(pinned, guaranteed bool) workload {
	w := a.workload(barePod, surging, surging, surging)
	w.guaranteed, w.pinned = guaranteed, pinned
	w.cpu = a.largestFit(w.guaranteed)
	if pinned {
		if w.cpu = a.now.room.ungranted(); w.guaranteed && a.machine.pinsCPUs() {
			w.cpu = min(w.cpu, a.now.room.freestZone())
		}
	}
	w.cpu = max(cpu, w.cpu/cpu*cpu+pick(a.story.random, -2*cpu, 0, 0, cpu, cpu))
	if w.demand(a.machine).exclusive {
		w.cpu = min(w.cpu, cpusEachZone*cpu)
	}
	if a.oneIn(4) {
		w.nics = int64(a.between(1, nicsPerNode))
	}
	if pinned && w.kind != barePod {
		// As a victim, its replacement would race the preemptor to the kubelet. Being pinned, it must preempt nobody either.
		w.priority, w.preempts = topPriority, a.oneIn(2)
	}
	return w
}

func (a *author) preemptor() workload {
	w := a.workload(barePod, surging)
	w.priority, w.preempts = topPriority, true
	return w
}

// largestFit is the most CPUs with which a pod would be scheduled and run.
func (a *author) largestFit(guaranteed bool) milliCPU {
	free, _ := a.now.room.free()
	if guaranteed && a.machine.pinsCPUs() {
		return min(free, a.now.room.freestZone())
	}
	return free
}

func (a *author) oneIn(n int) bool { return a.story.random.IntN(n) == 0 }

func (a *author) between(least, most int) int { return least + a.story.random.IntN(most-least+1) }

// cpus is a whole number of them, at least one. If the bounds cross, the upper one holds.
func (a *author) cpus(least, most milliCPU) milliCPU {
	high := max(1, int(most/cpu))
	return cpu * milliCPU(a.between(min(max(1, int(least/cpu)), high), high))
}
