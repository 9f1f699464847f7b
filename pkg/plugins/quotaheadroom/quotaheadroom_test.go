package quotaheadroom_test

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	fwk "k8s.io/kube-scheduler/framework"

	. "headroom.internal/headroom/pkg/plugins/internal/plugintest"
	"headroom.internal/headroom/pkg/plugins/quotaheadroom"
	"headroom.internal/headroom/test/objects"
)

// overQuota has a namespace that may use 4 CPUs and has been charged for 9. A running pod holds 3 of them.
func overQuota(t *testing.T, pluginConfig string, waiting *v1.Pod) *Rig {
	quota := objects.Quota("team", "requests.cpu=4")
	quota.Namespace, quota.Status = "tenant", v1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: objects.Resources("requests.cpu=9")}
	return New(t, pluginConfig, quota, waiting, Node("n1", "cpu=16"), Pod("resident", "cpu=3", RunningOn("n1")))
}

func TestOnlyAnOrdinaryPodThatOutgrowsItsQuotaIsHeld(t *testing.T) {
	pod := Pod("large", "cpu=2")
	r := overQuota(t, "", pod)
	r.Expect(pod, "over its ResourceQuota team: the pod needs 2 of requests.cpu, and pods already on nodes hold 3 of the 4")
	for _, exempt := range []*v1.Pod{
		Pod("small", "cpu=1"),
		Pod("critical", "cpu=2", Priority(2_000_000_000)),
		Pod("pinned", "cpu=2", HandedOver("n1")),
		Pod("daemon", "cpu=2", func(pod *v1.Pod) {
			pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
		}),
		Pod("neighbour", "cpu=2", func(pod *v1.Pod) { pod.Namespace = "other" }),
	} {
		r.Expect(exempt, "on n1")
	}
	overQuota(t, "{name: QuotaHeadroom, args: {mode: warn}}", pod).Expect(pod, "on n1")
}

func TestTheMessageOutlastsOtherPodsComingAndGoing(t *testing.T) {
	pod := Pod("large", "cpu=2")
	r := overQuota(t, "", pod)
	first := r.Try(pod).Message
	r.Add(Pod("visitor", "cpu=1", RunningOn("n1")))
	if again := r.Try(pod).Message; again != first {
		t.Errorf("the message became %q", again)
	}
}

func TestADepartureFromItsNamespaceWakesAHeldPod(t *testing.T) {
	pod, leaving := Pod("large", "cpu=2"), Pod("resident", "cpu=3", RunningOn("n1"))
	r := overQuota(t, "", pod)
	if r.Wakes(quotaheadroom.Name, pod, fwk.AssignedPod, fwk.Delete, leaving) {
		t.Error("a pod that is not held is woken")
	}
	if r.Try(pod); !r.Wakes(quotaheadroom.Name, pod, fwk.AssignedPod, fwk.Delete, leaving) {
		t.Error("the held pod is not woken")
	}
	r.Remove(leaving)
	r.Expect(pod, "on n1")
}
