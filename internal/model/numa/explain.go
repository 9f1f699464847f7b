package numa

import (
	"strconv"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/zoneset"
)

// refuse records why the attempt fails, and returns false.
func (a *attempt) refuse(cause refusal.Cause, name v1.ResourceName, needed, free int64, zones mask) bool {
	if name == v1.ResourceCPU {
		needed, free = needed*1000, free*1000
	}
	a.refusal = refusal.Refusal{
		Cause: cause, Reason: refusal.ReasonUnexpected, Source: refusal.Facts,
		Resource: name, Needed: needed, Free: free, Zones: zoneset.IDs(zones, a.ids),
	}
	switch cause {
	case refusal.PartialCore, refusal.WholeCores:
		a.refusal.Reason = refusal.ReasonSMTAlignment
	case refusal.SharedPool:
		a.refusal.Reason = refusal.ReasonEmptySharedPool
	}
	return false
}

// explainAlignment says why no zones suit all the asks: one resource has no zones at all, or two do not agree.
func (a *attempt) explainAlignment() bool {
	a.explainAsks()
	a.refusal.Reason = refusal.ReasonTopologyAffinity
	return false
}

func (a *attempt) explainAsks() {
	for i := range a.asks {
		if k := &a.asks[i]; a.bestPreferred(a.asks[i:i+1]) == 0 {
			width := k.width
			if a.oneZone {
				width = 1
			}
			a.explainShortage(k, width)
			return
		}
	}
	i := 1
	for a.bestPreferred(a.asks[:i+1]) != 0 {
		i++
	}
	k, others := &a.asks[i], a.asks[:i]
	subject := "other resources"
	if rival := a.rival(i); rival != nil {
		others, subject = rival, string(rival[0].name)
	}
	own, theirs := a.bestPreferred(a.asks[i:i+1]), a.bestPreferred(others)
	beside := a.closest(k, func(zones mask) bool { return a.suits(others, zones) })
	switch _, needed, free := a.scarcest(k, beside); {
	case own.Width() != theirs.Width():
		a.refuseIn(refusal.ZoneSpan, k, own)
		a.refusal.Found = strconv.Itoa(theirs.Width())
	case free < needed:
		a.refuseIn(refusal.ZoneMismatch, k, beside)
	default: // there is room, but a group, an init container or a limit of zero holds it to other zones
		a.refuseIn(refusal.ZoneMismatch, k, 0)
	}
	a.refusal.Subject = subject
}

// rival finds an earlier ask that is enough to rule out every mask that suits the i-th.
func (a *attempt) rival(i int) []ask {
	for j := range i {
		if pair := [...]ask{a.asks[j], a.asks[i]}; a.bestPreferred(pair[:]) == 0 {
			return a.asks[j : j+1]
		}
	}
	return nil
}

// explainShortage says why a resource has no hint of the width that the policy wants.
func (a *attempt) explainShortage(k *ask, width int) {
	if k.of == ofDevices && k.pool.healthy == 0 {
		a.refuse(refusal.NoHealthyDevice, k.name, k.need, 0, 0)
		return
	}
	if k.over == 0 {
		a.refuse(refusal.SharedPool, k.name, 0, 0, 0)
		return
	}
	wide := func(zones mask) bool { return zones.Width() == width && k.over.Covers(zones) }
	a.refuseIn(refusal.ZoneShortage, k, a.closest(k, wide))
	if a.refusal.Free < a.refusal.Needed {
		return
	}
	if k.of == ofMemory {
		a.refusal.Cause = refusal.MemoryGroup
		return
	}
	tied := func(zones mask) bool { _, strays := a.free(k, zones); return !strays }
	zones := a.closest(k, func(zones mask) bool { return wide(zones) && tied(zones) })
	if zones == 0 { // what is reusable lies in more zones than the policy allows
		a.refusal.Cause, a.refusal.Subject, a.refusal.Found = refusal.ZoneSpan, "init container", "more"
		return
	}
	a.refuseIn(refusal.ZoneTied, k, zones)
}

// explainMemory says why the memory manager finds no zones under the hint.
func (a *attempt) explainMemory(h hint) bool {
	k := &ask{of: ofMemory, over: a.all}
	anyOffer := a.firstMemoryOffer(0) != 0
	enough := a.closest(k, func(zones mask) bool { return zones.Covers(h.zones) && a.lacks(zones, a.spare(zones)) < 0 })
	switch {
	case a.policy == singleZone && !anyOffer:
		a.explainShortage(k, 1)
	case anyOffer && h.preferred && h.zones != 0 && enough != h.zones:
		a.refuseIn(refusal.ZoneMismatch, k, h.zones)
		a.refusal.Subject = "other resources"
	case enough != 0:
		a.refuseIn(refusal.MemoryGroup, k, enough)
	default:
		a.refuseIn(refusal.PinnedMemory, k, a.all)
		a.refusal.Zones = 0
	}
	return false
}

// closest returns the first of the allowed masks that comes closest to meeting the ask, or 0 if none is allowed.
func (a *attempt) closest(k *ask, allowed func(mask) bool) (best mask) {
	most := -1.0
	a.steps += len(a.masks()) / 2
	for _, zones := range a.masks() {
		if !allowed(zones) {
			continue
		}
		a.steps += stepsPerMask
		_, needed, free := a.scarcest(k, zones)
		if free >= needed {
			return zones
		}
		if share := float64(free) / float64(needed); share > most {
			best, most = zones, share
		}
	}
	return best
}

// scarcest gives the amounts of an ask in some zones. Of several kinds of memory it takes the one that is shortest.
func (a *attempt) scarcest(k *ask, zones mask) (name v1.ResourceName, needed, free int64) {
	if k.of != ofMemory {
		free, _ = a.free(k, zones)
		return k.name, k.need, free
	}
	spare := a.spare(zones)
	for i, kind := range a.need.kinds[:a.need.n] {
		ownNeed, ownFree := a.need.bytes[i], a.freeMemory(i, zones, spare)
		if needed == 0 || float64(ownFree)*float64(needed) < float64(free)*float64(ownNeed) || ownFree < ownNeed && free >= needed {
			name, needed, free = a.machine.memory[kind].name, ownNeed, ownFree
		}
	}
	return name, needed, free
}

func (a *attempt) refuseIn(cause refusal.Cause, k *ask, zones mask) {
	name, needed, free := a.scarcest(k, zones)
	a.refuse(cause, name, needed, free, zones)
}
