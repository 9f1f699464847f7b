package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func pinnedTo(node string, container v1.Container) v1.PodSpec {
	spec := objects.Spec(container)
	spec.NodeName = node
	return spec
}

// awaitGuardSees waits until the guard warns of a bare pod with that container, as it would reject it.
func awaitGuardSees(e *harness.Env, node string, container v1.Container, message string) {
	e.T.Helper()
	awaitGuard(e, "^warned: .*"+message, dryRunCreate(objects.Pod("probe", pinnedTo(node, container))))
}

func TestPinnedPodsWaitForRoom(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	// The second node has room, and must stay empty.
	node := e.Nodes(cluster.NodeOptions{Taints: []v1.Taint{{Key: "edge", Effect: v1.TaintEffectNoSchedule}}}, cluster.NodeOptions{})[0]
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}, Value: 1000}
	e.Create(class)
	resident := e.Resident("resident", node, objects.Burstable("cpu=7"))
	awaitGuardSees(e, node.Name, objects.Burstable("cpu=10"), "OutOfcpu")

	// Four fit, so the room runs out within the ReplicaSet's third batch.
	spec := pinnedTo(node.Name, objects.Burstable("cpu=2"))
	spec.PriorityClassName = class.Name
	e.Create(objects.Deployment("web", 7, spec))
	e.WaitRunning("web", 4)
	for _, pod := range e.WaitHeld("web", 3, `cpu`) {
		if pod.Annotations[names.PinnedAnnotation] != node.Name || pod.Status.NominatedNodeName != "" {
			t.Errorf("a waiting pod has annotations %v and is nominated for %q", pod.Annotations, pod.Status.NominatedNodeName)
		}
	}
	if e.Get(resident); !objects.Running(resident) {
		t.Fatal("the pod of lower priority was preempted")
	}

	e.Delete(resident)
	for _, pod := range e.WaitRunning("web", 7) {
		if pod.Spec.NodeName != node.Name {
			t.Errorf("%s runs on %s", pod.Name, pod.Spec.NodeName)
		}
	}
	e.ExpectRejections(0)
}

func TestPinnedPodsMakeWayForAPreemptor(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	node := e.Node(cluster.NodeOptions{})
	awaitGuardSees(e, node.Name, objects.Burstable("cpu=17"), "OutOfcpu")
	e.Create(objects.Deployment("web", 2, pinnedTo(node.Name, objects.Burstable("cpu=5"))))
	e.WaitRunning("web", 2)

	urgent := urgentPod(e, names.Scheduler)
	e.Create(urgent)
	e.WaitRunning("urgent", 1)
	e.WaitRunning("web", 1)
	e.WaitHeld("web", 1, `cpu`)

	e.Delete(urgent)
	e.WaitRunning("web", 2)
}

func TestPinnedPodsOfEveryController(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	node := e.Node(cluster.NodeOptions{})
	server := objects.Burstable("cpu=10m")
	server.Ports = []v1.ContainerPort{{ContainerPort: 8080, HostPort: 8080}}
	resident := e.Resident("resident", node, server)
	awaitGuardSees(e, node.Name, server, "8080")

	spec := pinnedTo(node.Name, server)
	e.Create(objects.DaemonSet("daemon", spec), objects.StatefulSet("set", 1, spec), objects.Job("job", 1, spec),
		objects.Deployment("dropped", 1, pinnedTo(node.Name, objects.Guaranteed("example.com/unlisted=1"))))
	e.WaitHeld("", 3, `8080`)
	if pod := e.WaitRunning("dropped", 1)[0]; pod.Spec.SchedulerName != v1.DefaultSchedulerName || len(pod.Annotations) > 0 {
		t.Errorf("a pod that runs without its extended resource was changed: %+v", pod)
	}
	e.Delete(resident)
	e.WaitGone("resident")
	e.WaitRunning("", 2)
	e.WaitHeld("", 2, `8080`)
	e.ExpectRejections(0)
}

func TestPinnedPodWaitsForItsZone(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	node := e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
	e.Agent(node, cluster.AgentOptions{})
	var residents []*v1.Pod
	for i := range 2 {
		residents = append(residents, e.Resident(fmt.Sprint("resident-", i), node, objects.Guaranteed("cpu=4")))
	}
	awaitGuardSees(e, node.Name, objects.Guaranteed("cpu=5"), "TopologyAffinityError")
	e.Create(objects.Deployment("vnf", 1, pinnedTo(node.Name, objects.Guaranteed("cpu=5"))))
	e.WaitHeld("vnf", 1, `zone`)
	e.Delete(residents[0])
	e.WaitRunning("vnf", 1)
	e.ExpectRejections(0)
}
