package explain_test

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/test/objects"
)

func TestAWaitEvictsNobodyAndKeepsTheNomination(t *testing.T) {
	// The pod fits on a, but must not overtake the pod in flight there. Only a lower pod stands in its way on b.
	pod := Pod("small", "cpu=2", Priority(1), NominatedTo("a"))
	r := New(t, "", pod, Node("a", "cpu=14"), objects.ZonedFacts("a", 8, 6), Node("b", "cpu=8"), Pod("low", "cpu=8", RunningOn("b")),
		Pod("first", "cpu=7", Priority(1), SentTo("a")))
	if attempt := r.Expect(pod, "on their way"); attempt.Nomination != nil {
		t.Errorf("the nomination became %q", *attempt.Nomination)
	}
}

func TestAMessageIsKeptUntilItsMeaningChanges(t *testing.T) {
	pod, visitor := Pod("big", "cpu=4 memory=1Gi"), Pod("visitor", "cpu=1", RunningOn("n1"))
	r := New(t, "", pod, Node("n1", "cpu=4"), Pod("resident", "cpu=1", RunningOn("n1")))
	first := r.Expect(pod, "the most free is 3").Message
	r.Add(visitor)
	if again := r.Try(pod).Message; again != first {
		t.Errorf("only an amount changed, and the message became %q", again)
	}
	r.Add(Pod("hog", "cpu=1 memory=7Gi", RunningOn("n1")))
	r.Expect(pod, `4 cpu \(the most free is 1, on n1\) and 1Gi memory`)
}

func byStock(pod *v1.Pod) { pod.Spec.SchedulerName = v1.DefaultSchedulerName }

func TestPodsThatComeAfterARoundIsOverDoNotCountAgainstAPreemptor(t *testing.T) {
	pod := Pod("urgent", "cpu=3", Priority(1), NominatedTo("n1"))
	r := New(t, "", pod, Node("n1", "cpu=4"), Pod("higher", "cpu=3", Priority(2), RunningOn("n1")))
	for i := range 5 {
		r.Expect(pod, "preemption:")
		pod = Pod("urgent", "cpu=3", Priority(1))
		r.Add(Pod(fmt.Sprint("tick-", i), "cpu=10m", RunningOn("n1"), byStock))
	}
}

func TestAPreemptorThatKeepsLosingItsRoomStops(t *testing.T) {
	pod := Pod("urgent", "cpu=3", Priority(1), NominatedTo("n1"))
	r := New(t, "", pod, Node("n1", "cpu=4"))
	for round := 1; round <= 3; round++ {
		// Preemption is let off here, so that the test alone decides when a victim goes.
		asked := pod.DeepCopy()
		asked.Spec.PreemptionPolicy = new(v1.PreemptNever)
		taker := Pod(fmt.Sprint("replacement-", round), "cpu=3", RunningOn("n1"), byStock)
		r.Add(taker)
		for range 2 {
			attempt := r.Try(asked)
			stopped := strings.Contains(attempt.Message, "evicts nobody for 30 minutes, because 3 times the room that it cleared, last on n1,")
			if stopped != (round == 3) || stopped == strings.Contains(attempt.Message, "preemption:") {
				t.Fatalf("round %d: %s", round, attempt.Message)
			}
		}
		r.Remove(taker)
	}
	r.Expect(pod, "on n1")
}

func TestAHandedOverPodEvictsNobodyButMayFreeItsClaim(t *testing.T) {
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "tenant", Name: "gpu"}}
	claim.Status.Allocation = &resourcev1.AllocationResult{NodeSelector: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{
		{MatchFields: []v1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{"elsewhere"}}}},
	}}}
	usable := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: "tenant", Name: "nic"}}
	usable.Status.Allocation = &resourcev1.AllocationResult{}
	claiming := func(name string) Edit {
		return func(pod *v1.Pod) {
			pod.Spec.ResourceClaims = []v1.PodResourceClaim{{Name: name, ResourceClaimName: &name}}
		}
	}
	plain, large := Pod("plain", "cpu=3", Priority(1), HandedOver("n1")), Pod("large", "cpu=3", Priority(1), HandedOver("n1"), claiming("nic"))
	small := Pod("small", "cpu=1", Priority(1), HandedOver("n1"), claiming("gpu"))
	r := New(t, "", claim, usable, plain, large, small, Node("n1", "cpu=4"), Pod("low", "cpu=3", RunningOn("n1")))

	for _, pod := range []*v1.Pod{plain, large} {
		if attempt := r.Expect(pod, "needs 3 cpu"); attempt.Nomination == nil || *attempt.Nomination != "" {
			t.Errorf("%s preempts: %s", pod.Name, attempt.Message)
		}
	}
	r.Try(small)
	freed, err := r.Client.ResourceV1().ResourceClaims("tenant").Get(r.Ctx, "gpu", metav1.GetOptions{})
	if r.Must(err); freed.Status.Allocation != nil {
		t.Error("the claim is still tied to another node")
	}
}

func TestTheCauseAndTheRemedyComeFirst(t *testing.T) {
	const opening = `^0/1 nodes are available: The pod needs [^.]*\. What would help: [^.]*\. Nodes by reason: 1 Insufficient cpu\.`
	waiting, huge, urgent := Pod("waiting", "cpu=3"), Pod("huge", "cpu=9"), Pod("urgent", "cpu=3", Priority(1))
	r := New(t, "", waiting, huge, urgent, Node("n1", "cpu=4"), Pod("resident", "cpu=3", RunningOn("n1")))
	r.Expect(waiting, opening+` [^.]*preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod\.$`)
	r.Expect(huge, opening+"$")
	if attempt := r.Expect(urgent, "1 Insufficient cpu"); attempt.Nomination == nil || *attempt.Nomination != "n1" {
		t.Errorf("it does not preempt: %s", attempt.Message)
	}
}

func TestAPodLargerThanAnyZoneIsNotToldToFreeRoom(t *testing.T) {
	// The node is too full for either pod, so the stock filter refuses it before its zones are looked at.
	tooLarge, large := Pod("too-large", "cpu=9"), Pod("large", "cpu=8")
	r := New(t, "", tooLarge, large, Node("a", "cpu=16"), objects.ZonedFacts("a", 8, 8), Pod("resident", "cpu=9500m", RunningOn("a")))
	r.Eventually(tooLarge, "no zone there has more than 8 even when empty. What would help: lower the request, or use a node with larger zones")
	r.Expect(large, "free that much")
}
