package numa

import (
	"slices"

	"headroom.internal/headroom/internal/model/refusal"
)

// askDevices restates devicemanager/topology_hints.go. Even a limit of zero, or one that DRA serves, gives hints.
func (a *attempt) askDevices(c *Container) {
	for _, d := range c.Devices {
		p := a.pool(d.Resource)
		if p == nil || !p.placed || a.waives(d.Resource) {
			continue
		}
		k := ask{of: ofDevices, name: d.Resource, need: d.Value, pool: p, over: p.zones}
		if k.over == 0 || a.deviceHintsOverAllZones {
			k.over = a.all
		}
		k.width = a.deviceWidth(&k, 0)
		if p.unplaced > 0 {
			a.placeUnplaced(&k)
		}
		a.asks = append(a.asks, k)
	}
}

// deviceWidth is the fewest zones that could hold the devices, counting those that are busy or unhealthy.
func (a *attempt) deviceWidth(k *ask, extra int64) int {
	for _, zones := range a.masks() {
		if !k.over.Covers(zones) {
			continue
		}
		a.steps += 1 + (k.pool.end-k.pool.first)/4
		total := extra
		for _, g := range a.groups[k.pool.first:k.pool.end] {
			if g.zones&zones != 0 {
				total += int64(g.total)
			}
		}
		if total >= k.need {
			return zones.Width()
		}
	}
	return k.over.Width()
}

// placeUnplaced tries what unhealthy devices in unknown zones can do: narrow the preferred width, and add zones
// to the hints. An added zone has nothing free, so a strict policy takes it only for a limit of zero.
func (a *attempt) placeUnplaced(k *ask) {
	if a.policy != singleZone {
		k.width -= a.choose(k.width-a.deviceWidth(k, k.pool.unplaced)+1, DoubtUnplaced)
	}
	if a.policy != bestEffort && k.need > 0 {
		return
	}
	room := k.pool.unplaced
	for z := range (a.all &^ k.over).Zones() {
		if room > 0 && a.choose(2, DoubtUnplaced) == 1 {
			k.over |= 1 << z
			room--
		}
	}
}

// freeDevices counts the free and reusable devices in the zones, and tells whether a reusable one lies outside.
func (a *attempt) freeDevices(p *pool, zones mask) (free int64, strays bool) {
	for g := p.first; g < p.end; g++ {
		if a.groups[g].zones&zones != 0 {
			free += int64(a.devices[g] + a.reusable.devices[g])
		} else if a.reusable.devices[g] > 0 && len(a.groups[g].ids) > 0 {
			strays = true
		}
	}
	return free, strays
}

// takeDevices restates devicemanager/manager.go: reusable devices first, then those in the zones, then any.
func (a *attempt) takeDevices(c *Container, zones mask, later []Container) bool {
	for _, d := range c.Devices {
		p := a.pool(d.Resource)
		if p == nil || d.DRA || a.waives(d.Resource) {
			continue
		}
		if p.healthy == 0 {
			return a.refuse(refusal.NoHealthyDevice, d.Resource, d.Value, 0, 0)
		}
		a.steps += 2 * (p.end - p.first)
		var all, aligned uint64
		for g := p.first; g < p.end; g++ {
			all |= 1 << g
			if a.groups[g].zones&zones != 0 {
				aligned |= 1 << g
			}
		}
		if free := p.count(&a.devices, all) + p.count(&a.reusable.devices, all); free < d.Value {
			return a.refuse(refusal.DeviceShortage, d.Resource, d.Value, free, 0)
		}
		branch := a.depth == everyDetail || a.aligns && (a.depth == followed || !a.podScope && asksFor(later, &d))
		need := d.Value
		var keep *[maxDeviceGroups]int32
		if c.Role == Init {
			need, keep = max(0, need-p.count(&a.reusable.devices, all)), &a.reusable.devices
		} else {
			need = a.draw(p, &a.reusable.devices, all, need, nil, branch)
		}
		need = a.draw(p, &a.devices, aligned, need, keep, branch)
		a.draw(p, &a.devices, all, need, keep, branch)
	}
	return true
}

func asksFor(containers []Container, d *Amount) bool {
	for i := range containers {
		if slices.ContainsFunc(containers[i].Devices, func(o Amount) bool { return o.Resource == d.Resource }) {
			return true
		}
	}
	return false
}

func (p *pool) count(devices *[maxDeviceGroups]int32, groups uint64) (n int64) {
	for g := p.first; g < p.end; g++ {
		if groups&(1<<g) != 0 {
			n += int64(devices[g])
		}
	}
	return n
}

// draw takes devices from some groups, and returns how many they lacked. Among those groups the pick falls to map
// order or to the plugin, so with branch it tries every split.
func (a *attempt) draw(p *pool, from *[maxDeviceGroups]int32, groups uint64, need int64, keep *[maxDeviceGroups]int32, branch bool) int64 {
	if need == 0 {
		return 0
	}
	rest := p.count(from, groups)
	for g := p.first; g < p.end; g++ {
		if groups&(1<<g) == 0 {
			continue
		}
		rest -= int64(from[g])
		n := min(need, int64(from[g]))
		if least := max(0, need-rest); branch && least < n {
			n -= int64(a.choose(int(n-least)+1, DoubtDevicePick))
		}
		from[g] -= int32(n)
		need -= n
		if keep != nil {
			keep[g] += int32(n)
		}
	}
	return need
}
