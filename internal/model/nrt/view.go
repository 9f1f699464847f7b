package nrt

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
)

// maxDepartures bounds the ways in which departed pods may have lain that a view tells apart.
const maxDepartures = 8

// View is a reported node with a given set of pods on it. It is safe for concurrent use.
type View struct {
	report *Report
	// sure is what each zone has left even if every unreported pod goes there.
	sure room
	// ties is set if an unreported pod has init containers, which can tie it to a zone that is too full.
	ties bool
	// wary views hold a pod that may not fit until the next report.
	wary bool
	// totals is the most that the whole node can have left.
	totals amounts

	// The rest serves only pods that are a close call.
	unreported []*v1.Pod
	// exact is set if the report is current, and hides nothing that bears on where a pod goes.
	exact bool
	// possible are the rooms that the node may have, the likeliest first, or rooms with more than those.
	possible func() []room
	// first is the likeliest of them, and much cheaper to find.
	first  func() room
	models func() []*numa.View
}

// With returns the node as it is, or will be, with exactly these pods on it.
func (r *Report) With(pods []*v1.Pod) *View {
	v := &View{report: r, sure: r.room(available)}
	residents := r.residents(pods)
	known := r.findRoster(residents)
	d := r.drift(known, residents)

	for i := range r.pools {
		v.totals[i] = r.pools[i].allocatable.Total()
	}
	for _, p := range residents {
		v.totals.spend(&p.held)
	}
	for _, p := range slices.Concat(d.arrived, d.suspected) {
		v.unreported = append(v.unreported, p.pod)
		gross, ties := r.gross(p.asks)
		v.ties = v.ties || ties
		for i := range v.sure {
			for z := range r.zones {
				v.sure[i][z] = max(-1, v.sure[i][z]-gross[i])
			}
		}
	}

	current := d.lag() == Current
	v.wary = d.lag() > r.excused
	v.exact = current && known != nil && r.hidesNothing(&d, residents)

	if current && d.excess == (amounts{}) {
		reported := []room{v.sure}
		v.possible, v.first = func() []room { return reported }, func() room { return v.sure }
		v.models = sync.OnceValue(func() []*numa.View { return r.models(reported, nil) })
		return v
	}
	arrived := make([]*numa.Pod, len(d.arrived))
	for i, p := range d.arrived {
		arrived[i] = p.asks
	}
	d.arrived, d.suspected = nil, nil // they would keep every resident in memory
	v.possible = sync.OnceValue(func() []room {
		most, _ := r.afterDepartures(&d)
		return r.afterArrivals(most, arrived)
	})
	v.first = sync.OnceValue(func() room {
		most, _ := r.afterDepartures(&d)
		if free, fit := r.afterFirstFits(most[0], arrived); fit {
			return free
		}
		return v.possible()[0]
	})
	v.models = sync.OnceValue(func() []*numa.View {
		_, least := r.afterDepartures(&d)
		return r.models(least, v.unreported)
	})
	return v
}

// Admit judges one more pod.
func (v *View) Admit(pod *numa.Pod) numa.Verdict {
	verdict := v.askKubelet(pod)
	if verdict.Outcome == numa.Refused || !v.report.laxerThan(pod) {
		return verdict
	}
	return v.checkRequest(pod, verdict)
}

func (v *View) askKubelet(pod *numa.Pod) numa.Verdict {
	r := v.report
	switch {
	case pod == nil:
		return numa.Verdict{}
	case r.doubt != "":
		return numa.Verdict{Outcome: numa.Unknown, Doubt: r.doubt}
	case pod.TooComplex():
		return numa.Verdict{Outcome: numa.Unknown, Doubt: numa.DoubtComplexity}
	case r.strict && v.fitsEasily(pod):
		return numa.Verdict{Placement: numa.NewPlacement(v, pod)}
	}
	why, refused := v.disprove(pod)
	if !refused {
		why, refused = r.shortage(&v.totals, pod)
	}
	if !refused && r.strict {
		why, refused = v.consultModels(pod)
	}
	switch {
	case !refused:
		return numa.Verdict{Placement: numa.NewPlacement(v, pod)}
	case why.Cause == refusal.InFlight:
		return numa.Verdict{Outcome: numa.Wait, Refusals: []refusal.Refusal{why}}
	}
	return numa.Verdict{Outcome: numa.Refused, Refusals: v.withOtherShortages(why, pod)}
}

// fitsEasily tells whether one zone has room for the pod and all unreported pods together.
// With init containers that must be the first zone, which the kubelet would then give them.
func (v *View) fitsEasily(pod *numa.Pod) bool {
	gross, ties := v.report.gross(pod)
	zones := len(v.report.zones)
	if ties || v.ties {
		zones = min(zones, 1)
	}
	for z := range zones {
		i := 0
		for i < len(v.sure) && v.sure[i][z] >= gross[i] {
			i++
		}
		if i == len(v.sure) {
			return true
		}
	}
	return false
}

func (v *View) disprove(pod *numa.Pod) (refusal.Refusal, bool) {
	var buffer [3]claim
	return v.disproveClaims(v.report.claims(buffer[:0], pod), pod)
}

func (v *View) disproveClaims(claims []claim, pod *numa.Pod) (refusal.Refusal, bool) {
	r := &v.report.reading
	if !r.strict || (&search{reading: r}).fits(v.first(), claims) {
		return refusal.Refusal{}, false
	}
	rooms, s := v.possible(), search{reading: r}
	for _, free := range rooms {
		if s.fits(free, claims) {
			return refusal.Refusal{}, false
		}
	}
	why := r.explain(rooms[0], claims)
	if len(pod.Containers) == 1 {
		why.Container = ""
	}
	return why, true
}

// afterFirstFits gives each pod the first zones that will do, as a strict kubelet does. It fails if one finds none.
func (r *reading) afterFirstFits(free room, pods []*numa.Pod) (room, bool) {
	if !r.strict {
		return nil, false
	}
	free = slices.Clone(free)
	for _, pod := range pods {
		for _, c := range r.lastingClaims(pod) {
			set, found := r.firstFit(free, &c)
			if !found {
				return nil, false
			}
			free.take(&c, set)
		}
	}
	return free, true
}

// Zones tells what each zone most likely has left.
func (v *View) Zones() []numa.ZoneUsage { return v.report.usage(v.first()) }

func (r *reading) usage(free room) []numa.ZoneUsage {
	var zones []numa.ZoneUsage
	for z, id := range r.zones {
		zone := numa.ZoneUsage{ID: id}
		for i := range r.pools {
			p := &r.pools[i]
			zone.Resources = append(zone.Resources, numa.ResourceUsage{
				Name: p.name, Allocatable: p.inRefusalUnits(p.allocatable[z]), Free: p.inRefusalUnits(free[i][z]),
			})
		}
		zones = append(zones, zone)
	}
	return zones
}

// Doubt is not empty if the node as a whole cannot be modelled.
func (v *View) Doubt() string { return v.report.doubt }

// gross is the most that a pod can take, which is when it reuses nothing.
func (r *reading) gross(pod *numa.Pod) (gross amounts, hasInit bool) {
	for i := range pod.Containers {
		gross.add(r, &pod.Containers[i])
		hasInit = hasInit || pod.Containers[i].Role == numa.Init
	}
	return gross, hasInit
}

// afterDepartures credits the pods that have left. The true room is within one of the most, and holds one of the least.
func (r *reading) afterDepartures(d *drift) (most, least []room) {
	if rooms, known := r.vacated(d); known {
		return rooms, rooms
	}
	high, low := r.room(available), r.room(available)
	for i := range r.pools {
		used := r.pools[i].used()
		for z := range r.zones {
			high[i][z] += min(used[z], d.freed[i]+d.excess[i])
			low[i][z] += min(used[z], max(0, d.freed[i]-(used.Total()-used[z])))
		}
	}
	return []room{high}, []room{low}
}

// vacated finds the ways in which the departed pods can have lain, such that the others make up the sums.
func (r *reading) vacated(d *drift) ([]room, bool) {
	left, leftInOne := r.singleZoneClaims(d.left)
	stayed, stayedInOne := r.singleZoneClaims(d.stayed)
	if len(left) == 0 || !leftInOne || !stayedInOne || d.excess != (amounts{}) {
		return nil, false
	}
	stillUsed, _ := r.spread([]room{r.room((*pool).used)}, left)
	stillUsed = slices.DeleteFunc(stillUsed, func(used room) bool { return !(&search{reading: r}).fits(used, stayed) })
	for _, free := range stillUsed {
		for i := range free {
			for z := range r.zones {
				free[i][z] = r.pools[i].allocatable[z] - free[i][z]
			}
		}
	}
	return stillUsed, len(stillUsed) > 0 && len(stillUsed) <= maxDepartures
}

// singleZoneClaims returns all that some pods hold, if each part of it lies in one zone.
func (r *reading) singleZoneClaims(pods []*numa.Pod) (claims []claim, ok bool) {
	for _, pod := range pods {
		var held amounts
		held.hold(r, pod)
		for _, c := range r.lastingClaims(pod) {
			if c.widest != 1 || !held.spend(&c.need) {
				return nil, false
			}
			claims = append(claims, c)
		}
		if held != (amounts{}) {
			return nil, false
		}
	}
	return claims, r.strict
}

func (r *reading) inSingleZones(pods []*numa.Pod) bool {
	_, ok := r.singleZoneClaims(pods)
	return ok
}

// afterArrivals places unreported pods in every possible way. It passes over one that
// fits nowhere, which the kubelet will reject, or whose ways are too many.
func (r *reading) afterArrivals(rooms []room, pods []*numa.Pod) []room {
	if !r.strict {
		return rooms
	}
	for _, pod := range pods {
		if next, ok := r.spread(rooms, r.lastingClaims(pod)); ok {
			rooms = next
		}
	}
	return rooms
}
