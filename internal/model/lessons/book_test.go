package lessons

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
)

func replica(i int) *v1.Pod { return pod(fmt.Sprint("a/replica-", i), "cpu=4") }

func TestOnePodProbesAndTheWaitDoublesToItsCap(t *testing.T) {
	f, waiter := newFixture(t), replica(-1)
	f.reject(replica(100), misaligned)
	f.reject(replica(101), misaligned) // The same burst, which must not double the wait.
	for i, pause := range []time.Duration{wait, 2 * wait, 4 * wait, 4 * wait} {
		f.pass(pause - time.Second)
		f.expect(true, fmt.Sprint("just before the end of wait ", i), waiter)
		f.wakes = 0
		f.pass(time.Second)
		f.expect(false, fmt.Sprint("at the end of wait ", i), waiter)
		if f.wakes != 1 {
			t.Errorf("the end of wait %d woke pods %d times", i, f.wakes)
		}
		probe := f.bind(replica(i))
		f.expect(true, "while another probes", waiter)
		f.reject(probe, misaligned)
	}
	f.pass(4 * wait)
	f.run(replica(200))
	if f.Len() > 0 {
		t.Error("the lesson outlived a probe that started")
	}
}

func TestAProbeThatNeverReportsGivesWay(t *testing.T) {
	f := newFixture(t)
	f.reject(replica(0), misaligned)
	f.pass(wait)
	f.Dismiss(f.bind(replica(1)).UID)
	f.expect(false, "the probe's bind failed", replica(3))
	f.bind(replica(2))
	f.pass(probeTimeout)
	f.expect(false, "the probe timed out", replica(3))
	f.pass(wait)
	if f.Len() > 0 {
		t.Error("a lesson that nobody probes was kept")
	}
}

func TestAReplacementWaitsForTheReason(t *testing.T) {
	f := newFixture(t)
	f.Suspect(NewPod(replica(0)), f.now)
	f.expect(true, "before the reason", replica(1))
	f.expect(false, "unlike pods", pod("a/other", "cpu=1"))
	f.Dismiss(replica(0).UID)
	f.expect(false, "it failed for another cause", replica(1))
	f.Suspect(NewPod(replica(1)), f.now)
	f.pass(unreportedWait)
	f.expect(false, "no reason came", replica(2))
}

func TestEvictionIsAGuessUntilTheLessonIsSettled(t *testing.T) {
	f, rejected := newFixture(t), pod("a/x", "cpu=6")
	doubts := func() bool {
		_, doubted := f.Doubts(NewPod(rejected), f.now)
		return doubted
	}
	f.reject(rejected, outOfCPU)
	if f.pass(wait); !doubts() {
		t.Error("eviction is allowed on a lesson that has merely expired")
	}
	if f.pass(wait); doubts() {
		t.Error("eviction is barred by a forgotten lesson")
	}
	f.run(pod("b/winner", "cpu=12"))
	if f.reject(rejected, outOfCPU); doubts() {
		t.Error("eviction is barred by a shortfall that the API explains")
	}
}

func TestALaterAdmissionDisprovesALesson(t *testing.T) {
	for delay, disproves := range map[time.Duration]bool{0: false, 5 * time.Second: true} {
		f := newFixture(t)
		f.reject(replica(0), misaligned)
		f.pass(delay)
		f.start(replica(1))
		f.expect(!disproves, fmt.Sprint("a twin started after ", delay), replica(2))
	}
}

func TestOneTenantCannotPushOutAnothersLessons(t *testing.T) {
	f := newFixture(t)
	f.reject(replica(0), misaligned)
	for i := range 2 * MostPerNode {
		f.reject(pod("noisy/x", fmt.Sprint("cpu=", i+1)), misaligned)
	}
	f.expect(true, "after the flood", replica(1))
	if f.Len() != MostPerNode {
		t.Errorf("%d lessons, want %d", f.Len(), MostPerNode)
	}
}

func TestARejectionIsExpectedUntilThereIsASignOfACure(t *testing.T) {
	f := newFixture(t)
	expects := func() bool {
		_, expected := f.Expects(NewPod(replica(1)), f, f.now)
		return expected
	}
	resident := f.run(pod("b/resident", "cpu=2"))
	f.reject(replica(0), misaligned)
	if f.pass(wait); !expects() {
		t.Error("no rejection is expected of a probe")
	}
	if f.remove(resident); expects() {
		t.Error("a rejection is expected after the likely cause has left")
	}
}
