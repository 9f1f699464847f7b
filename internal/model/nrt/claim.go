package nrt

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/zoneset"
)

// amounts has an amount for each pool.
type amounts [maxPools]int64

// beyondAny is more than a node can have, and where sums stop growing.
const beyondAny = 2 * zoneset.MaxZones * maxAmount

// add counts what a container asks of the listed resources, and tells whether it asks for other memory.
func (a *amounts) add(r *reading, c *numa.Container) (unlistedMemory bool) {
	if c.CPUs > 0 {
		a.addTo(r, v1.ResourceCPU, int64(c.CPUs))
	}
	for _, m := range c.Memory {
		unlistedMemory = !a.addTo(r, m.Resource, m.Value) && m.Value > 0 || unlistedMemory
	}
	for _, d := range c.Devices {
		if !d.DRA {
			a.addTo(r, d.Resource, d.Value)
		}
	}
	return unlistedMemory
}

func (a *amounts) addTo(r *reading, name v1.ResourceName, amount int64) (listed bool) {
	i := r.poolOf(name)
	if i >= 0 {
		a[i] = min(a[i]+amount, beyondAny)
	}
	return i >= 0
}

// poolOf returns -1 for a resource that is not listed.
func (r *reading) poolOf(name v1.ResourceName) int {
	for i := range r.pools {
		if r.pools[i].name == name {
			return i
		}
	}
	return -1
}

// hold counts what exporters see of a pod: all but its plain init containers.
func (a *amounts) hold(r *reading, pod *numa.Pod) {
	for i := range pod.Containers {
		if c := &pod.Containers[i]; c.Role != numa.Init {
			a.add(r, c)
		}
	}
}

// A claim is what a strict policy aligns in one set of zones: a container, or under scope "pod" a pod.
type claim struct {
	container string
	need      amounts
	// passing claims, of init containers, leave their room to later ones.
	passing bool
	// The set must be of a width that every resource prefers. There is none if narrowest exceeds widest.
	narrowest, widest int
	// wide and narrow are the pools that set those bounds.
	wide, narrow int
}

// claims appends the claims of a pod that is to be admitted.
func (r *reading) claims(claims []claim, pod *numa.Pod) []claim {
	if r.podScope {
		return r.appendClaim(claims, &pod.Total, r.memoryMayStray(pod))
	}
	for i := range pod.Containers {
		claims = r.appendClaim(claims, &pod.Containers[i], false)
	}
	return claims
}

// lastingClaims are what an admitted pod holds at least.
func (r *reading) lastingClaims(pod *numa.Pod) []claim {
	claims := slices.DeleteFunc(r.claims(nil, pod), func(c claim) bool { return c.passing })
	if r.podScope && len(claims) > 0 {
		var held amounts
		held.hold(r, pod)
		for i := range held {
			claims[0].need[i] = min(claims[0].need[i], held[i])
		}
	}
	return claims
}

func (r *reading) appendClaim(claims []claim, c *numa.Container, withoutMemory bool) []claim {
	next := claim{container: c.Name, passing: c.Role == numa.Init, narrowest: 1, widest: len(r.zones)}
	unlistedMemory := next.need.add(r, c)
	for i := range r.pools {
		if withoutMemory && r.pools[i].manager == memoryManager {
			next.need[i] = 0
		}
	}
	switch {
	case next.need == amounts{}:
		return claims
	case r.singleZone:
		next.widest = 1
	default:
		r.boundWidth(&next, unlistedMemory)
	}
	return append(claims, next)
}

// boundWidth applies the restricted policy, under which all resources must prefer the very same zones.
func (r *reading) boundWidth(c *claim, unlistedMemory bool) {
	for i := range r.pools {
		if c.need[i] == 0 {
			continue
		}
		width, manager := r.preferredWidth(&c.need, i), r.pools[i].manager
		if width > c.narrowest {
			c.narrowest, c.wide = width, i
		}
		// A device on several zones is listed in each, so more zones may be needed than the sums suggest.
		maybeWider := manager == deviceManager && width > 1 || manager == memoryManager && unlistedMemory
		if !maybeWider && width < c.widest {
			c.widest, c.narrow = width, i
		}
	}
}

// preferredWidth is the fewest zones that could hold the need of a pool on an empty node. All memory goes together.
func (r *reading) preferredWidth(need *amounts, of int) int {
	holds := func(s zoneset.Set) bool {
		for i := range r.pools {
			p := &r.pools[i]
			together := i == of || p.manager == memoryManager && r.pools[of].manager == memoryManager
			if together && p.extent.In(s) < need[i] {
				return false
			}
		}
		return true
	}
	for width := 1; width < len(r.zones); width++ {
		if slices.ContainsFunc(r.sets(width), holds) {
			return width
		}
	}
	return len(r.zones)
}

// memoryMayStray tells whether a pod's memory can end up outside the pod's zones. If no zones can take all
// of it, the memory manager has no opinion on the pod, and then places each container by itself. It can
// do so if nothing else binds the pod to a zone, or if a container needs several zones anyway.
func (r *reading) memoryMayStray(pod *numa.Pod) bool {
	if len(pod.Containers) == 1 {
		return false
	}
	var total amounts
	total.add(r, &pod.Total)
	bound, memory := false, -1
	for i := range r.pools {
		if r.pools[i].manager == memoryManager {
			memory = i
		} else if total[i] > 0 {
			bound = true
		}
	}
	if memory < 0 || !bound {
		return memory >= 0
	}
	for i := range pod.Containers {
		var need amounts
		if unlisted := need.add(r, &pod.Containers[i]); unlisted || r.preferredWidth(&need, memory) > 1 {
			return true
		}
	}
	return false
}

func (f room) holds(c *claim, s zoneset.Set) bool {
	for i := range f {
		if f[i].In(s) < c.need[i] {
			return false
		}
	}
	return true
}

// take removes from each zone of a set what the others cannot give.
func (f room) take(c *claim, s zoneset.Set) {
	for i := range f {
		spare := f[i].In(s) - c.need[i]
		for z := range s.Zones() {
			f[i][z] = min(f[i][z], spare)
		}
	}
}
