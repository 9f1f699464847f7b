package main

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"
)

// The arithmetic in this file judges Headroom, and so shares no code with it.

type milliCPU int64

const cpu milliCPU = 1000

func (m milliCPU) String() string { return fmt.Sprint(float64(m) / float64(cpu)) }

// A demand is what one pod asks for.
type demand struct {
	cpu  milliCPU
	nics int64
	// exclusive CPUs must all come from one zone.
	exclusive bool
}

// A resident is a pod that holds room on the node.
type resident struct {
	workload string
	priority int32
	// A scheduler counts requested CPUs and the kubelet granted ones. They differ while a resize waits.
	requested, granted milliCPU
	nics               int64
	pinned             [zonesPerNode]milliCPU
}

// A room is a node with its residents.
type room struct {
	machine   *machine
	residents []resident
}

// free is what a scheduler sees free.
func (r room) free() (free milliCPU, nics int64) {
	free, nics = r.machine.allocatable, nicsPerNode
	for _, pod := range r.residents {
		free, nics = free-pod.requested, nics-pod.nics
	}
	return free, nics
}

// ungranted is what the kubelet sees free.
func (r room) ungranted() milliCPU {
	free := r.machine.allocatable
	for _, pod := range r.residents {
		free -= pod.granted
	}
	return free
}

// freestZone is the most exclusive CPUs that one zone has left.
func (r room) freestZone() (most milliCPU) {
	for zone, free := range r.machine.zones {
		for _, pod := range r.residents {
			free -= pod.pinned[zone]
		}
		most = max(most, free)
	}
	return most
}

// schedules tells whether the stock scheduler would bind the pod.
func (r room) schedules(d demand) bool {
	free, nics := r.free()
	return d.cpu <= free && d.nics <= nics
}

// runs tells whether the kubelet would then admit it, too.
func (r room) runs(d demand) bool {
	return r.schedules(d) && (!d.exclusive || d.cpu <= r.freestZone())
}

// without leaves out the residents that preemption may evict for a pod of this priority.
func (r room) without(priority int32) room {
	r.residents = slices.DeleteFunc(slices.Clone(r.residents), func(pod resident) bool { return pod.priority < priority })
	return r
}

// evictionsCalledFor is the size of the largest set of victims that lets the pod run and of which none can be spared.
// It is 0 if the pod runs as things are, or if no eviction helps.
func (r room) evictionsCalledFor(d demand, priority int32) (most int) {
	lower := slices.DeleteFunc(slices.Clone(r.residents), func(pod resident) bool { return pod.priority >= priority })
	enough := func(victims uint) bool {
		left := r.without(priority)
		for i, pod := range lower {
			if victims&(1<<i) == 0 {
				left.residents = append(left.residents, pod)
			}
		}
		return left.runs(d)
	}
	for victims := range uint(1) << len(lower) {
		needed := enough(victims)
		for i := range lower {
			if one := uint(1) << i; needed && victims&one != 0 {
				needed = !enough(victims &^ one)
			}
		}
		if needed {
			most = max(most, bits.OnesCount(victims))
		}
	}
	return most
}

// String is equal for two rooms that hold the same.
func (r room) String() string {
	var pods []string
	for _, pod := range r.residents {
		text := fmt.Sprint(pod.workload, "=", pod.granted)
		if pod.requested != pod.granted {
			text += fmt.Sprintf("(asks %s)", pod.requested)
		}
		for zone, pinned := range pod.pinned {
			if pinned > 0 {
				text += fmt.Sprint("@zone", zone)
			}
		}
		pods = append(pods, text)
	}
	if len(pods) == 0 {
		return "nothing"
	}
	slices.Sort(pods)
	return strings.Join(pods, " ")
}
