package nodes

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// change does an informer's work. Either side may be nil.
func (c *Cluster) change(t *testing.T, before, after *v1.Pod) {
	t.Helper()
	var err error
	if after == nil {
		err = c.pods.Delete(before)
	} else {
		err = c.pods.Update(after)
	}
	if err != nil {
		t.Fatal(err)
	}
	c.podChanged(before, after)
}

func nomineeOf(scheduler string) *v1.Pod {
	pod := podOn("nominee-of-"+scheduler, "")
	pod.Spec.SchedulerName, pod.Spec.Priority, pod.Status.NominatedNodeName = scheduler, new(int32(1)), "n1"
	return pod
}

func TestOnlyOtherSchedulersNomineesOfHigherPriorityCount(t *testing.T) {
	c, theirs := oneNode(t), nomineeOf("other")
	c.Enforce("ours")
	c.change(t, nil, nomineeOf("ours"))
	c.change(t, nil, theirs)
	if got := c.Nominees(podOn("low", ""))["n1"]; len(got) != 1 || got[0] != theirs {
		t.Errorf("got %v, want the other scheduler's pod alone", got)
	}
	if got := c.Nominees(nomineeOf("peer")); got != nil {
		t.Errorf("a pod of the same priority must make way for %v", got)
	}
	bound := theirs.DeepCopy()
	bound.Spec.NodeName = "n2"
	c.change(t, theirs, bound)
	if got := c.Nominees(podOn("low", "")); got != nil || len(c.nominations.waits) > 0 {
		t.Errorf("after the bind, %v and %d waits are left", got, len(c.nominations.waits))
	}
}

func TestANominationOutlastsItsVictimsAndThenLapses(t *testing.T) {
	c := oneNode(t)
	synctest.Test(t, func(t *testing.T) {
		var wakes atomic.Int32
		c.Observe(Observer{Nominees: func(string) { wakes.Add(1) }})
		expect := func(after time.Duration, want bool, when string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if got := len(c.Nominees(podOn("low", ""))) > 0; got != want {
				t.Errorf("%s, the nomination counts: %t", when, got)
			}
		}
		victim := podOn("victim", "n1")
		victim.DeletionTimestamp = new(metav1.Now())
		victim.Status.Conditions = []v1.PodCondition{{Type: v1.DisruptionTarget, Status: v1.ConditionTrue, Reason: v1.PodReasonPreemptionByScheduler}}

		c.change(t, nil, nomineeOf("other"))
		expect(nominationSpan, false, "with no victim for a whole span")
		c.change(t, nil, victim)
		expect(time.Hour, true, "while a victim stops")
		c.change(t, victim, nil)
		expect(nominationSpan-time.Second, true, "soon after the victim")
		before := wakes.Load()
		expect(time.Second, false, "a span after the victim")
		if wakes.Load() == before {
			t.Error("the lapse woke nobody")
		}
	})
}
