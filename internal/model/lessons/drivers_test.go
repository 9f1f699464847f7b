package lessons

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
)

func claimant(id string, kinds ...DeviceKind) *Pod {
	return NewPod(pod(id, "cpu=1")).WithDevices(kinds)
}

func (f *fixture) strand(p *Pod) *Pod {
	f.LearnUnprepared(p, "NodePrepareResources: no", f.now, Backoff{wait, 4 * wait})
	return p
}

func (f *fixture) expectClaimants(held bool, why string, pods ...*Pod) {
	f.t.Helper()
	for _, p := range pods {
		if _, got := f.Check(p, f, f.now); got != held {
			f.t.Errorf("%s: %s is held: %v, want %v", why, p.object.UID, got, held)
		}
	}
}

func TestADriversFailureHoldsOnlyThatTenantsPodsWithAllThoseDevices(t *testing.T) {
	f := newFixture(t)
	for _, id := range []string{"a/1", "a/2", "c/1", "c/2"} {
		f.strand(claimant(id, "nic", "gpu"))
	}
	f.expectClaimants(true, "alike", claimant("a/same", "gpu", "gpu", "nic"), claimant("a/more", "gpu", "nic", "fpga"))
	f.expectClaimants(false, "unlike", claimant("b/same", "gpu", "nic"), claimant("a/fewer", "gpu"), claimant("a/none"))
}

func TestADriverThatKeepsFailingIsTriedEverMoreRarely(t *testing.T) {
	f, waiter := newFixture(t), claimant("a/waiter", "gpu")
	first := f.strand(claimant("a/1", "gpu"))
	f.pass(wait / 2)
	f.start(first.object)
	f.strand(first)
	f.expectClaimants(true, "admitted, and still unprepared", waiter)
	f.pass(10 * wait)
	f.expectClaimants(false, "one pod may try", waiter)
	second := claimant("a/2", "gpu")
	f.Place(second, f, f.now)
	f.expectClaimants(true, "while it tries", waiter)
	third := claimant("a/3", "gpu")
	for i, next := range []*Pod{second, third} {
		f.strand(next)
		f.pass(4*wait<<i - time.Second)
		f.strand(first)
		_, doubted := f.Doubts(waiter, f.now)
		f.expectClaimants(true, "just before the end of the wait", waiter)
		f.pass(time.Second)
		f.expectClaimants(false, "at its end", waiter)
		if _, still := f.Doubts(waiter, f.now); !doubted || still {
			t.Errorf("preemption is ruled out during the wait: %v, and after it: %v", doubted, still)
		}
	}
	fourth := f.strand(claimant("a/4", "gpu"))
	f.PodPrepared(first)
	f.expectClaimants(false, "a retry has succeeded", waiter)
	f.PodPrepared(second)
	f.PodPrepared(third)
	if f.PodPrepared(fourth); f.Len() > 0 {
		t.Error("the lesson outlived the failures")
	}
}

func TestOneBadDeviceDoesNotCloseTheNode(t *testing.T) {
	f, waiter := newFixture(t), claimant("a/waiter", "gpu")
	unlucky := f.strand(claimant("a/1", "gpu"))
	f.pass(wait)
	f.PodPrepared(claimant("a/2", "gpu"))
	f.strand(unlucky)
	f.expectClaimants(false, "the old pod has failed again", waiter)
	f.strand(claimant("a/3", "gpu"))
	f.expectClaimants(true, "a new pod has failed", waiter)
	f.pass(wait)
	f.expectClaimants(false, "only one pod has failed since the driver worked", waiter)
}

func TestALessonOnADriverEnds(t *testing.T) {
	for name, end := range map[string]func(*fixture, []*v1.Pod){
		"when the kubelet falls silent": func(f *fixture, _ []*v1.Pod) { f.pass(StrandedSpan + time.Second) },
		"when the pods are deleted": func(f *fixture, stranded []*v1.Pod) {
			for _, p := range stranded {
				f.PodLeft(p, f.now)
			}
			f.expectClaimants(true, "their replacement comes at once", claimant("a/next", "gpu"))
		},
	} {
		f := newFixture(t)
		stranded := []*v1.Pod{f.strand(claimant("a/1", "gpu")).object, f.strand(claimant("a/2", "gpu")).object}
		f.pass(4 * wait)
		end(f, stranded)
		if f.pass(2 * wait); f.Len() > 0 {
			t.Errorf("it does not end %s", name)
		}
	}
}

func TestOnlyADriversFailureTeaches(t *testing.T) {
	const prefix = "Failed to prepare dynamic resources: prepare dynamic resources: "
	for said, want := range map[string]bool{
		"NodePrepareResources: rpc error: code = Unknown desc = two\nlines":        true,
		"NodePrepareResources failed for ResourceClaim gpu: no such device":        true,
		"DRA driver gpu.example.com is not registered":                             true,
		"fetch ResourceClaim NodePrepareResources: not found":                      false,
		"pod web (1) is not allowed to use ResourceClaim NodePrepareResources (2)": false,
	} {
		if got, blamed := DriverFailure(prefix + said); blamed != want || blamed && got != said {
			t.Errorf("%q gives %q, %v", said, got, blamed)
		}
	}
}
