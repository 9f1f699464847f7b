// Package admission answers one question for every part of Headroom: would this pod be admitted on this node, and if
// not, what is short? It refuses only what it can prove from the knowledge that it is given.
package admission

import (
	"slices"

	"headroom.internal/headroom/internal/model/refusal"
)

// Decide is the one decision. It changes nothing, and the same arguments always give the same answer.
func Decide(p *Pod, n *Node, policy Policy) Decision {
	if Exempt(n.object) {
		return Decision{Outcome: Unknown}
	}
	policy = policy.forPod(p)
	d := n.admit(p, policy)
	if d.Outcome == Refuse || len(n.nominees)+len(n.restarting) == 0 {
		return d
	}
	if promised := n.keepPromises(p, policy); promised.Holds() {
		return promised
	}
	if kept := n.leaveRoomForRestarts(p, policy); kept.Holds() {
		return kept
	}
	return d
}

// admit runs the kubelet's admission handlers in their order. Unlike a kubelet it goes on after the first refusal,
// so that nothing waits, or is evicted, for a node that would reject the pod for a second reason.
func (n *Node) admit(p *Pod, policy Policy) Decision {
	var refusals []refusal.Refusal
	note := func(r refusal.Refusal, refused bool) {
		if refused {
			refusals = append(refusals, r)
		}
	}
	note(n.pressure(p))
	note(n.sysctls(p))
	note(n.deadDevice(p, policy))
	zones := n.alignInTurn(p, policy)
	if zones.Outcome == Refuse {
		refusals = append(refusals, zones.Refusals...)
	}
	note(n.platform(p))
	if !policy.StockFiltersPassed || len(n.hidden) > 0 || p.overflows {
		refusals = append(refusals, n.Fit(p, policy)...)
	}
	if !policy.StockFiltersPassed {
		note(n.placement(p))
	}
	note(n.support(p))
	if policy.RuntimeClasses != nil {
		note(p.runtime.Unmet(n.object, policy.RuntimeClasses))
	}
	if len(refusals) > 0 {
		return Decision{Outcome: Refuse, Refusals: slices.Clip(refusals)}
	}
	return zones
}
