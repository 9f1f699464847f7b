package admission

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/refusal"
)

// Casualty is a pod that its kubelet would fail after a restart.
type Casualty struct {
	Pod     *v1.Pod
	Refusal refusal.Refusal
}

// Readmit tells which of the node's pods its kubelet would fail if it restarted now. It admits them all afresh, the oldest first.
// Zones and pressure do not count: its checkpoints keep each pod's CPUs and devices, and it has yet to measure any pressure.
func (n *Node) Readmit() (casualties []Casualty) {
	oldestFirst := slices.SortedFunc(slices.Values(n.pods), func(a, b *v1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.UID, b.UID))
	})
	restarted := &Node{object: n.object, knowledge: n.knowledge, hidden: n.hidden, derived: &derived{}}
	requested := restarted.Requested()
	for _, pod := range oldestFirst {
		p := NewPod(pod)
		if r, refused := restarted.refusesAgain(p); refused {
			casualties = append(casualties, Casualty{Pod: pod, Refusal: r})
		} else {
			restarted.pods = append(restarted.pods, pod)
			requested.Add(p.requests)
		}
	}
	return casualties
}

func (n *Node) refusesAgain(p *Pod) (refusal.Refusal, bool) {
	fit := func(p *Pod) (refusal.Refusal, bool) {
		if short := n.Fit(p, BoundPolicy(p.object)); len(short) > 0 {
			return short[0], true
		}
		return refusal.Refusal{}, false
	}
	for _, check := range []func(*Pod) (refusal.Refusal, bool){n.sysctls, n.platform, fit, n.placement} {
		if r, refused := check(p); refused {
			return r, true
		}
	}
	return refusal.Refusal{}, false
}
