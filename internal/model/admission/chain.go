package admission

import (
	"headroom.internal/headroom/internal/model/refusal"
)

// Verdict is the kubelet's answer as far as it can be known.
type Verdict struct {
	// Refused is set only with proof, and Refusal is then the first that the kubelet would find.
	Refused bool
	Refusal refusal.Refusal
	// Doubt says why the zones could not be judged. It never holds a pod.
	Doubt string
}

// Judge runs the kubelet's whole admission chain, in its order.
func (n *Node) Judge(p *Pod) Verdict { return n.run(p, true) }

// Check leaves out what the stock scheduler's filters have already judged.
func (n *Node) Check(p *Pod) Verdict { return n.run(p, false) }

func (n *Node) run(p *Pod, whole bool) Verdict {
	if r, refused := n.pressure(p); refused {
		return refuse(r)
	}
	if r, refused := n.sysctls(p); refused {
		return refuse(r)
	}
	aligned := n.align(p)
	// The other rules are still asked about a pod that could wait for its zones, so that
	// nothing waits, or is evicted, for a node that would turn the pod away all the same.
	verdict := aligned
	if r, refused := n.platform(p); refused {
		verdict = prefer(verdict, r, whole)
	}
	if whole || len(n.hidden) > 0 {
		if shortfalls := n.Fit(p); len(shortfalls) > 0 {
			verdict = prefer(verdict, shortfalls[0], whole)
		}
	}
	if whole {
		if r, refused := n.placement(p); refused {
			verdict = prefer(verdict, r, whole)
		}
	}
	if r, refused := n.support(p); refused {
		verdict = prefer(verdict, r, whole)
	}
	return verdict
}

// prefer chooses between the verdict so far and a later refusal. The kubelet reports the first,
// but a scheduler is better served by one that no eviction cures.
func prefer(sofar Verdict, later refusal.Refusal, kubeletOrder bool) Verdict {
	switch {
	case !sofar.Refused, sofar.Refusal.Cause == refusal.InFlight:
		return refuse(later)
	case !kubeletOrder && sofar.Refusal.Evictable && !later.Evictable:
		return refuse(later)
	}
	return sofar
}

func refuse(r refusal.Refusal) Verdict { return Verdict{Refused: true, Refusal: r} }

// align asks the model of the topology, CPU, memory and device managers.
func (n *Node) align(p *Pod) Verdict {
	if r, refused := n.deadDevice(p); refused {
		return refuse(r)
	}
	if p.aligned == nil {
		return Verdict{}
	}
	zones := n.Zones()
	if zones == nil {
		return Verdict{}
	}
	verdict := zones.Admit(p.aligned)
	if len(verdict.Refusals) > 0 && !n.leftToUpstream(p, verdict.Refusals[0].Resource) {
		return refuse(verdict.Refusals[0])
	}
	return Verdict{Doubt: verdict.Doubt}
}
