package nodes

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// change does an informer's work. Either side may be nil.
func (c *State) change(t *testing.T, before, after *v1.Pod) {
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

func TestANomineeKeepsItsRoomUntilItIsBoundElsewhere(t *testing.T) {
	c, nominee := twoNodes(t), nomineeOf("other")
	c.change(t, nil, nominee)
	if c.admits(podOn("low", "n1")) {
		t.Error("a pod took the nominee's room")
	}
	bound := nominee.DeepCopy()
	bound.Spec.NodeName = "n2"
	if !c.admits(bound) || c.Nominees() != nil {
		t.Error("the nominee still keeps room on n1 while it is being bound to n2")
	}
	c.change(t, nominee, bound)
	if !c.admits(podOn("low", "n1")) || len(c.nominations.waits) > 0 {
		t.Errorf("after the bind the room is still kept, or %d waits are left", len(c.nominations.waits))
	}
}

func TestANomineeWhoseVolumeIsBeingMadeKeepsItsRoomLonger(t *testing.T) {
	c, nominee := twoNodes(t), nomineeOf("other")
	nominee.Spec.Volumes = []v1.Volume{{VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{}}}}
	synctest.Test(t, func(t *testing.T) {
		c.change(t, nil, nominee)
		time.Sleep(provisioningSpan - time.Second)
		kept := c.Nominees() != nil
		time.Sleep(time.Second)
		synctest.Wait()
		if !kept || c.Nominees() != nil {
			t.Errorf("kept until the end of the span: %t; after it: %v", kept, c.Nominees())
		}
	})
}

func TestANewNomineeDoesNotReviveOneThatHasLapsed(t *testing.T) {
	c := twoNodes(t)
	synctest.Test(t, func(t *testing.T) {
		c.change(t, nil, nomineeOf("down"))
		time.Sleep(nominationSpan)
		synctest.Wait()
		fresh := nomineeOf("up")
		if c.change(t, nil, fresh); !slices.Equal(c.Nominees()["n1"], []*v1.Pod{fresh}) {
			t.Errorf("got %v", c.Nominees())
		}
	})
}

func TestANominationOutlastsItsVictimsAndThenLapses(t *testing.T) {
	c := twoNodes(t)
	synctest.Test(t, func(t *testing.T) {
		var wakes atomic.Int32
		c.Observe(Observer{Nominees: func(string) { wakes.Add(1) }})
		expect := func(after time.Duration, want bool, when string) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if got := len(c.Nominees()) > 0; got != want {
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
