package numa

import (
	"fmt"
	"math/rand/v2"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A burst of unlike pods outruns the search of orders, and what is then let through may be rejected.
func TestABurstOfUnlikePodsSeldomLosesOne(t *testing.T) {
	for _, size := range []struct{ zones, cores int }{{2, 8}, {2, 16}, {2, 32}, {4, 16}} {
		random, sent, unknown, rejected := rand.New(rand.NewPCG(1, 1)), 0, 0, 0
		n := node(t, newFacts("single-numa-node", size.zones, size.cores))
		for range 10 {
			var burst []*v1.Pod
			for range 40 {
				pod := guaranteed(fmt.Sprintf("cpu=%d,memory=%dMi", 1+random.IntN(8), 256<<random.IntN(2)))
				if outcome := n.With(burst).Admit(NewPod(pod)).Outcome; outcome == Admitted || outcome == Unknown {
					burst = append(burst, pod)
					if outcome == Unknown {
						unknown++
					}
				}
			}
			random.Shuffle(len(burst), func(i, j int) { burst[i], burst[j] = burst[j], burst[i] })
			a, s := newAttempt(&n.machine), n.now
			a.depth, a.coarse, a.aligns = followed, false, true
			for _, pod := range burst {
				if a.allow(maxPodSteps); !a.settle(&s, NewPod(pod)) {
					rejected++
				}
			}
			a.done()
			sent += len(burst)
		}
		if unknown == 0 || 100*rejected > sent {
			t.Errorf("%+v: of %d pods sent, %d were unknown and %d rejected", size, sent, unknown, rejected)
		}
	}
}

func TestASingleOrderHoldsNoPodThatTheSearchAdmits(t *testing.T) {
	random, held := rand.New(rand.NewPCG(1, 1)), 0
	pod := func() *v1.Pod {
		containers := []string{fmt.Sprintf("cpu=%d,memory=%dGi,nic=%d", 1+random.IntN(6), 1+random.IntN(9), random.IntN(2))}
		if random.IntN(4) == 0 {
			containers = append(containers, fmt.Sprintf("init:cpu=%d,memory=%dGi", 1+random.IntN(3), 1+random.IntN(9)))
		}
		return guaranteed(containers...)
	}
	for i := range 1500 {
		var inFlight []*v1.Pod
		for range 1 + random.IntN(4) {
			inFlight = append(inFlight, pod())
		}
		if random.IntN(3) == 0 {
			inFlight[0].Status.StartTime = &metav1.Time{}
		}
		policy := []string{"single-numa-node", "restricted", "best-effort"}[i%3]
		view, ours := node(t, newFacts(policy, 2+random.IntN(2), 4)).With(inFlight), NewPod(pod())
		a := newAttempt(&view.node.machine)
		if a.allow(maxSampleSteps); a.harmsInSomeOrder(view, ours) {
			if held++; view.Admit(ours).Outcome == Admitted {
				t.Fatalf("case %d is safe in every order", i)
			}
		}
		a.done()
	}
	if held < 300 {
		t.Errorf("only %d cases had an order that goes wrong", held)
	}
}
