package numa

import (
	"math/rand/v2"
	"slices"
)

// arrival is one pod in one order of admissions.
type arrival struct {
	pod   *Pod
	isNew bool
	// rejected is its fate in the latest play of that order with the new pod.
	rejected bool
}

// harmsInSomeOrder tries single orders for as long as the steps last. It can never show that a pod is safe, but one
// order that goes wrong proves that it must wait. The orders come from a fixed seed, so the answer never varies.
func (a *attempt) harmsInSomeOrder(v *View, p *Pod) bool {
	var started, coming []arrival
	for _, f := range v.inFlight {
		alike := slices.Repeat([]arrival{{pod: f.pod}}, f.count)
		if f.started {
			started = append(started, alike...)
		} else {
			coming = append(coming, alike...)
		}
	}
	coming = append(coming, arrival{pod: p, isNew: true})
	a.follow(append(slices.Clip(v.inFlight), flight{pod: p}))

	from := *v.settled
	for _, earlier := range started {
		if !a.settle(&from, earlier.pod) {
			return false // the kubelet took them in another order
		}
	}
	random := rand.New(rand.NewPCG(1, 1))
	for !a.inconclusive() {
		if harms := a.harmsInOrder(from, coming); harms || len(coming) == 1 {
			return harms && !a.inconclusive()
		}
		random.Shuffle(len(coming), func(i, j int) { coming[i], coming[j] = coming[j], coming[i] })
	}
	return false
}

// harmsInOrder tells whether the new pod is rejected, or another that the same order would admit without it.
func (a *attempt) harmsInOrder(from state, order []arrival) bool {
	with, anyRejected := from, false
	for i := range order {
		next := &order[i]
		if next.rejected = !a.settle(&with, next.pod) || !a.meetsRequest(); next.rejected && next.isNew || a.outOfSteps() {
			return true
		}
		anyRejected = anyRejected || next.rejected
	}
	return anyRejected && slices.ContainsFunc(order, func(next arrival) bool {
		return !next.isNew && a.settle(&from, next.pod) && a.meetsRequest() && next.rejected
	})
}
