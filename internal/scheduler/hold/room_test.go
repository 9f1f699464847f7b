package hold

import (
	"fmt"
	"maps"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var (
	start = time.Unix(1000, 0)
	pod   = &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "a"}}
)

// unrelated is a name that does not share n1's bit under this process's seed.
func unrelated() string {
	var set keys
	set.add("n1")
	for i := 2; ; i++ {
		if name := fmt.Sprint("n", i); !set.has(name) {
			return name
		}
	}
}

func expectDue(t *testing.T, room *Room, after time.Duration, want int) {
	t.Helper()
	if got := len(room.Due(start.Add(after))); got != want {
		t.Errorf("%d pods are due after %v, want %d", got, after, want)
	}
}

func TestOnlyWhatHoldsAPodWakesItAndOnlyOnce(t *testing.T) {
	room := NewRoom()
	room.Enter(pod, start).Hold("n1", "Sysctl")
	room.Changed(unrelated())
	expectDue(t, room, time.Second, 0)
	room.Changed("n1")
	expectDue(t, room, time.Second, 1)
	expectDue(t, room, 2*time.Second, 0)
}

func TestAChangeInMidCycleIsNotLost(t *testing.T) {
	room := NewRoom()
	ticket := room.Enter(pod, start)
	room.Changed("n1")
	expectDue(t, room, time.Second, 0)
	ticket.Hold("n1", "Sysctl")
	expectDue(t, room, time.Second, 1)
}

func TestAPodWokenInVainWaitsLongerUpToALimit(t *testing.T) {
	room := NewRoom()
	for range 20 {
		room.Enter(pod, start).Hold("n1", "Sysctl")
	}
	room.Changed("n1")
	expectDue(t, room, longestPause-1, 0)
	expectDue(t, room, longestPause, 1)
}

func TestCensusCountsPodsWhileTheyWait(t *testing.T) {
	room := NewRoom()
	ticket := room.Enter(pod, start)
	var filters sync.WaitGroup
	for i := range 16 {
		filters.Go(func() {
			ticket.Hold(fmt.Sprint("n", i), []string{"Sysctl", "Pressure"}[i%2])
			room.Changed("n1")
			room.Due(start)
		})
	}
	filters.Wait()
	if got := room.Census(); !maps.Equal(got, map[Cause]int{{ticket.pod.Namespace, "Sysctl"}: 1, {ticket.pod.Namespace, "Pressure"}: 1}) {
		t.Errorf("census: %v", got)
	}
	room.Due(start.Add(2 * abandonedAfter))
	if got := room.Census(); len(got) > 0 {
		t.Errorf("census of an abandoned pod: %v", got)
	}
}

func TestAWaitEndsByItselfAndThenAllowsEviction(t *testing.T) {
	room := NewRoom()
	first := room.Enter(pod, start)
	if first.Wait(start.Add(10 * time.Second)); !first.Waits() {
		t.Error("a pod that has only begun to wait may evict")
	}
	expectDue(t, room, 9*time.Second, 0)
	expectDue(t, room, 10*time.Second, 1)

	room.Enter(pod, start.Add(10*time.Second)).Wait(time.Time{})
	expectDue(t, room, Patience-time.Second, 0)
	expectDue(t, room, Patience, 1)
	last := room.Enter(pod, start.Add(Patience))
	if last.Wait(time.Time{}); last.Waits() {
		t.Error("a pod that has waited for long may still not evict")
	}
}

func TestAWordingIsRenewedWhenItIsStale(t *testing.T) {
	var w Wording[string]
	for _, step := range []struct {
		after         time.Duration
		meaning, want string
	}{{0, "cpu", "0s"}, {LongestKept - 1, "cpu", "0s"}, {LongestKept, "cpu", "5m0s"}, {LongestKept + time.Second, "memory", "5m1s"}} {
		if got, _ := w.Text(step.meaning, start.Add(step.after), step.after.String); got != step.want {
			t.Errorf("after %v the text is from %s, want %s", step.after, got, step.want)
		}
	}
}
