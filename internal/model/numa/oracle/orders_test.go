package oracle

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/numa"
)

// burst is a node whose facts are behind: one pod may have left it, others are on their way, and ours is to follow.
type burst struct {
	node      *node
	residents []*v1.Pod
	departed  *v1.Pod
	inFlight  []*v1.Pod
	ours      *v1.Pod
	// startsAtOnce has containers start as soon as their pod is admitted.
	startsAtOnce bool
}

// TestOrders replays each burst on a fresh kubelet in every order that it can take.
func TestOrders(t *testing.T) {
	count := tally{}
	for i := max(*only, 0); i < *bursts && *only < 0 || i == *only; i++ {
		b := newBurst(roll(i, func(d dice) int { return oneOf(d, 2, 2, 2, 3) }))
		if err := b.compare(count); err != nil {
			t.Fatalf("disagreement on burst %d (-seed=%d -only=%[1]d): %[3]v", i, *seed, err)
		}
	}
	count.report(t)
}

func newBurst(d dice, n *node) *burst {
	b := &burst{node: n}
	id := 0
	// The residents' places must come out the same in every replay, so they leave the kubelet no choice of devices.
	plain := *n
	plain.pools = nil
	trial := b.boot()
	for range d.IntN(4) {
		if id++; trial.admit(d.pod(&plain, id)) == "" {
			b.residents = append(b.residents, trial.active[len(trial.active)-1])
		}
	}
	if len(b.residents) > 0 && d.chance(40) {
		b.departed = oneOf(d, b.residents...)
	}
	// Most pods that a scheduler sends would fit by themselves.
	next := func() *v1.Pod {
		id++
		if len(b.inFlight) > 0 && d.chance(25) {
			twin := b.inFlight[0].DeepCopy()
			twin.UID, twin.Status.StartTime = types.UID(strconv.Itoa(id)), nil
			return twin
		}
		for {
			pod := d.pod(n, id)
			if trial.allocatedAsOne(pod) {
				continue
			}
			fits := trial.admit(pod) == ""
			trial.remove(pod)
			if id++; fits || d.chance(15) {
				return pod
			}
		}
	}
	for range oneOf(d, 1, 2, 2, 3) {
		b.inFlight = append(b.inFlight, next())
	}
	b.ours = next()
	if d.chance(20) && trial.admit(b.inFlight[0]) == "" {
		b.inFlight[0].Status.StartTime = &metav1.Time{}
	}
	return b
}

func (b *burst) boot() *kubelet {
	n := *b.node
	k := newKubelet(&n, newDice(*seed, 0).Rand)
	for _, pod := range b.residents {
		k.admit(pod)
	}
	return k
}

// replay returns the pods that are rejected, or false if the order cannot have been the real one.
func (b *burst) replay(order []*v1.Pod) (rejected []*v1.Pod, possible bool) {
	k := b.boot()
	for _, pod := range order {
		switch {
		case pod == b.departed:
			k.remove(pod)
		case k.admit(pod) != "":
			rejected = append(rejected, pod)
		case b.startsAtOnce:
			k.start(pod, len(pod.Spec.InitContainers))
		}
	}
	return rejected, !slices.ContainsFunc(rejected, started)
}

func started(pod *v1.Pod) bool { return pod.Status.StartTime != nil }

// truth tells whether some order harms a pod because of ours, and whether some order that ends with ours admits it.
func (b *burst) truth() (unsafe, fitsLast bool) {
	events := slices.Clone(b.inFlight)
	if b.departed != nil {
		events = append(events, b.departed)
	}
	permute(events, 0, func() {
		without, possible := b.replay(events)
		for at := len(events); possible && at >= 0 && (at == len(events) || !unsafe); at-- {
			if at < len(events) && (events[at] == b.departed || started(events[at])) {
				break
			}
			with, _ := b.replay(slices.Insert(slices.Clone(events), at, b.ours))
			unsafe = unsafe || slices.ContainsFunc(with, func(pod *v1.Pod) bool { return !slices.Contains(without, pod) })
			fitsLast = fitsLast || at == len(events) && !slices.Contains(with, b.ours)
		}
	})
	return unsafe, fitsLast
}

func permute(pods []*v1.Pod, from int, visit func()) {
	if from == len(pods) {
		visit()
	}
	for i := from; i < len(pods); i++ {
		pods[from], pods[i] = pods[i], pods[from]
		permute(pods, from+1, visit)
		pods[from], pods[i] = pods[i], pods[from]
	}
}

// determined tells that the order alone decides: there is no pick among devices, and no init container's memory to
// be freed at some moment between the two that the replays try.
func (b *burst) determined() bool {
	for _, pod := range append(slices.Clone(b.inFlight), b.ours) {
		p := numa.NewPod(pod)
		if p != nil && len(p.Total.Devices) > 0 && len(b.node.pools) > 0 {
			return false
		}
		if b.node.settings.MemoryManagerPolicy == "Static" && slices.ContainsFunc(pod.Spec.InitContainers, func(c v1.Container) bool { return c.RestartPolicy == nil }) {
			return false
		}
	}
	return true
}

func (b *burst) compare(count tally) error {
	k := b.boot()
	if k.corrupt() || len(k.active) != len(b.residents) {
		return nil
	}
	facts := k.facts()
	model, err := numa.FromFacts(facts)
	if err != nil {
		return err
	}
	k.remove(b.departed)
	verdict := model.With(slices.Concat(k.active, b.inFlight)).Admit(numa.NewPod(b.ours))

	unsafe, fitsLast := b.truth()
	determined := b.determined()
	if !determined {
		b.startsAtOnce = true
		alsoUnsafe, alsoFitsLast := b.truth()
		unsafe, fitsLast = unsafe || alsoUnsafe, fitsLast || alsoFitsLast
	}
	var fault string
	switch {
	case verdict.Outcome == numa.Unknown:
		count["unknown: "+verdict.Doubt]++
	case verdict.Outcome == numa.Admitted:
		count["admitted"]++
		if unsafe {
			fault = "some order rejects a pod"
		}
	case verdict.Outcome == numa.Refused:
		count["refused"]++
		if fitsLast {
			fault = "the pod can fit after those in flight"
		}
	case unsafe:
		count["waits, and some order rejects a pod"]++
		if determined && !fitsLast {
			fault = "the pod fits after no order of those in flight"
		}
	default:
		count["waits on a pick of devices or a release of memory that the replays did not meet"]++
		if determined {
			fault = "every order is safe"
		}
	}
	if fault != "" {
		return fmt.Errorf("the model says %+v, but %s\nfacts: %s\nstill there: %s\nin flight: %s\nours: %s",
			verdict, fault, asJSON(facts), uids(k.active), asJSON(b.inFlight), asJSON(b.ours))
	}
	return nil
}
