package integration

import (
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// urgentPod asks the named scheduler for 8 CPUs, at a priority above that of the test's other pods.
func urgentPod(e *harness.Env, scheduler string) *v1.Pod {
	e.T.Helper()
	pod := objects.Pod("urgent", e.Spec(objects.Burstable("cpu=8")))
	pod.Spec.SchedulerName, pod.Spec.PriorityClassName = scheduler, highPriority(e, "urgent")
	return pod
}

// The replacement of a victim fits in the room that was free all along, which the preemptor needs too.
func TestPodsMakeWayForAnotherSchedulersPreemptor(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	e.Node(cluster.NodeOptions{})
	e.Create(objects.Deployment("web", 2, e.Spec(objects.Burstable("cpu=5"))))
	e.WaitRunning("web", 2)

	urgent := urgentPod(e, v1.DefaultSchedulerName)
	e.Create(urgent)
	e.WaitRunning("urgent", 1)
	e.WaitRunning("web", 1)
	e.WaitHeld("web", 1, `cpu`)

	e.Delete(urgent)
	e.WaitRunning("web", 2)
}

func TestAnotherSchedulersNominationHoldsJustItsRoom(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*harness.Env, *v1.Pod){
		"until it is withdrawn": func(e *harness.Env, nominee *v1.Pod) { e.Delete(nominee) },
		"until it lapses":       func(*harness.Env, *v1.Pod) {},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := shared.Join(t)
			node := e.Node(cluster.NodeOptions{})
			e.Resident("resident", node, objects.Burstable("cpu=5"))
			nominee := urgentPod(e, "absent")
			e.Create(nominee)
			nominee.Status.NominatedNodeName = node.Name
			e.Must(e.Cluster.Objects.Status().Update(e.Ctx, nominee))

			e.Create(objects.Pod("large", e.Spec(objects.Burstable("cpu=4"))))
			e.WaitHeld("large", 1, `room on `+node.Name+` is promised to a pod of higher priority`)
			e.Create(objects.Pod("small", e.Spec(objects.Burstable("cpu=3"))))
			e.WaitRunning("small", 1)

			end(e, nominee)
			e.WaitRunning("large", 1)
			e.ExpectRejections(0)
		})
	}
}
