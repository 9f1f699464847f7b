package nrt

import (
	"cmp"
	"slices"
	"time"

	"github.com/k8stopologyawareschedwg/podfingerprint"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/model/numa"
)

const (
	// scanDelay is how long before a write a pod may have been bound and yet have been missed by it.
	scanDelay = 10 * time.Second
	// With this many doubtful pods every subset is tried against the fingerprint, and with more only the oldest few.
	maxSubsetPods = 6
	maxPrefixes   = 64
)

var noPods = podfingerprint.NewFingerprint(0).Sign()

// roster has the pods whose holdings a report counts. It is immutable, and no larger than a node's list of pods.
type roster []member

type member struct {
	uid  types.UID
	asks *numa.Pod
}

// resident is a pod on the node.
type resident struct {
	pod *v1.Pod
	// asks is nil for a pod that no manager looks at.
	asks *numa.Pod
	held amounts
	// bound is no later than the kubelet can have heard of it.
	bound time.Time
}

func (r *reading) residents(pods []*v1.Pod) []*resident {
	storage, residents := make([]resident, len(pods)), make([]*resident, len(pods))
	for i, pod := range pods {
		p := &storage[i]
		p.pod, p.asks, p.bound = pod, numa.NewResident(pod), pod.CreationTimestamp.Time
		if p.asks != nil {
			p.held.hold(r, p.asks)
		}
		// The API server stamps this condition at the binding. On a pod created with its node, the kubelet does, by its own clock.
		_, scheduled := podutil.GetPodCondition(&pod.Status, v1.PodScheduled)
		if scheduled != nil && scheduled.Status == v1.ConditionTrue && scheduled.LastTransitionTime.After(p.bound) {
			p.bound = scheduled.LastTransitionTime.Time
		}
		residents[i] = p
	}
	return residents
}

func (p *resident) holdsAny() bool { return p.held != amounts{} }

func (p *resident) settled() bool {
	return p.pod.Status.StartTime != nil && p.pod.DeletionTimestamp == nil
}

// byAge sorts pods by the time of the write: those that the exporter must have seen, may have seen (the
// likeliest first) and cannot have seen.
func (r *reading) byAge(residents []*resident) (seen, doubtful, later []*resident) {
	for _, p := range residents {
		switch {
		case !r.written.IsZero() && p.bound.After(r.written):
			later = append(later, p)
		case p.settled() && p.bound.Before(r.written.Add(-scanDelay)):
			seen = append(seen, p)
		default:
			doubtful = append(doubtful, p)
		}
	}
	// Settled pods come first.
	rank := map[bool]int{false: 1}
	slices.SortStableFunc(doubtful, func(a, b *resident) int {
		return cmp.Or(cmp.Compare(rank[a.settled()], rank[b.settled()]), a.bound.Compare(b.bound))
	})
	return seen, doubtful, later
}

// findRoster works out which pods the report counts, from its fingerprint or else from its sums. It returns nil if it cannot.
func (r *Report) findRoster(residents []*resident) *roster {
	if r.roster != nil {
		return r.roster
	}
	if r.fingerprint == noPods {
		return newRoster(nil)
	}
	seen, doubtful, later := r.byAge(residents)
	if r.fingerprint != "" {
		for _, counts := range r.methods() {
			if pods, found := r.match(only(seen, counts), only(doubtful, counts)); found {
				return newRoster(pods)
			}
			// Only a kubelet's clock that runs ahead makes a pod that it has long run seem later.
			if all := only(residents, counts); slices.ContainsFunc(later, r.maybeEarlier) && r.signedBy(all) {
				return newRoster(all)
			}
		}
	}
	earlier := only(slices.Concat(seen, doubtful), (*resident).holdsAny)
	if !slices.ContainsFunc(earlier, func(p *resident) bool { return !p.settled() }) && sumHeld(earlier) == r.usedTotals() {
		return newRoster(earlier)
	}
	return nil
}

func (r *reading) maybeEarlier(p *resident) bool {
	return p.settled() && !p.pod.CreationTimestamp.After(r.written)
}

// methods are the ways in which the exporter may have chosen pods for its fingerprint.
func (r *reading) methods() []func(*resident) bool {
	if !r.exclusiveOnly {
		return []func(*resident) bool{func(*resident) bool { return true }}
	}
	// Exporters go by what the kubelet has assigned, or by what the pod asks for.
	return []func(*resident) bool{(*resident).holdsAny, func(p *resident) bool { return p.asks != nil }}
}

// match looks for the doubtful pods that complete the fingerprint.
func (r *reading) match(seen, doubtful []*resident) ([]*resident, bool) {
	if len(doubtful) > maxSubsetPods {
		all := slices.Concat(seen, doubtful)
		for n := len(all); n >= max(len(seen), len(all)-maxPrefixes); n-- {
			if r.signedBy(all[:n]) {
				return all[:n], true
			}
		}
		return nil, false
	}
	pods := slices.Clone(seen)
	for subset := 1<<len(doubtful) - 1; subset >= 0; subset-- {
		pods = pods[:len(seen)]
		for i, p := range doubtful {
			if subset&(1<<i) != 0 {
				pods = append(pods, p)
			}
		}
		if r.signedBy(pods) {
			return pods, true
		}
	}
	return nil, false
}

func (r *reading) signedBy(pods []*resident) bool {
	fingerprint := podfingerprint.NewFingerprint(len(pods))
	for _, p := range pods {
		if fingerprint.AddPod(p.pod) != nil {
			return false
		}
	}
	return fingerprint.Sign() == r.fingerprint
}

func newRoster(pods []*resident) *roster {
	var found roster
	for _, p := range pods {
		if p.holdsAny() {
			found = append(found, member{p.pod.UID, p.asks})
		}
	}
	return &found
}

// drift is how the node's pods differ from those that the report counts.
type drift struct {
	// arrived are not counted. suspected may not be.
	arrived, suspected []*resident
	// stayed and left divide the roster, if it is known.
	stayed, left []*numa.Pod
	// freed is the most that may have been released since, and excess is what the sums may overstate besides.
	freed, excess amounts
}

func (r *reading) drift(known *roster, residents []*resident) (d drift) {
	holders := only(residents, (*resident).holdsAny)
	if known == nil {
		return r.guessDrift(holders)
	}
	unclaimed := make(map[types.UID]bool, len(holders))
	for _, p := range holders {
		unclaimed[p.pod.UID] = true
	}
	var counted amounts
	for _, m := range *known {
		counted.hold(r, m.asks)
		if unclaimed[m.uid] {
			d.stayed = append(d.stayed, m.asks)
			delete(unclaimed, m.uid)
		} else {
			d.left = append(d.left, m.asks)
			d.freed.hold(r, m.asks)
		}
	}
	d.arrived = only(holders, func(p *resident) bool { return unclaimed[p.pod.UID] })
	// A device on several zones is counted in each, and so is spanning memory by some exporters.
	usedTotals := r.usedTotals()
	for i := range r.pools {
		used, manager := usedTotals[i], r.pools[i].manager
		if used > counted[i] && (d.freed[i] > 0 || manager == deviceManager || manager == memoryManager && !r.inSingleZones(d.stayed)) {
			d.excess[i] = used - counted[i]
		}
	}
	return d
}

// guessDrift goes by times and sums. What no pod accounts for may belong to one that has left.
func (r *reading) guessDrift(holders []*resident) (d drift) {
	seen, doubtful, later := r.byAge(holders)
	d.arrived = later
	uncounted := sumHeld(slices.Concat(seen, doubtful))
	for i, used := range r.usedTotals() {
		d.freed[i] = max(0, used-uncounted[i])
		uncounted[i] = max(0, uncounted[i]-used)
	}
	for _, p := range slices.Backward(doubtful) {
		if uncounted.spend(&p.held) {
			d.suspected = append(d.suspected, p)
		}
	}
	return d
}

// spend subtracts a cost, if there is enough of everything.
func (a *amounts) spend(cost *amounts) bool {
	left := *a
	for i := range left {
		if left[i] -= cost[i]; left[i] < 0 {
			return false
		}
	}
	*a = left
	return true
}

func (r *reading) usedTotals() (totals amounts) {
	for i := range r.pools {
		totals[i] = r.pools[i].allocatable.Total() - r.pools[i].available.Total()
	}
	return totals
}

func sumHeld(pods []*resident) (sum amounts) {
	for _, p := range pods {
		for i := range sum {
			sum[i] = min(sum[i]+p.held[i], beyondAny)
		}
	}
	return sum
}

func only(pods []*resident, keep func(*resident) bool) (kept []*resident) {
	for _, p := range pods {
		if keep(p) {
			kept = append(kept, p)
		}
	}
	return kept
}
