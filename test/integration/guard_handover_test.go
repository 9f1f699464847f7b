package integration

import (
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

func TestAPinnedPodWhoseDevicePluginFailsDoesNotLoop(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	broken := cluster.DevicesIn("example.com/nic", 0, 0)
	broken.FailAllocate = true
	node := e.Node(cluster.NodeOptions{Devices: []cluster.Devices{broken}})
	awaitGuardSees(e, node.Name, objects.Guaranteed("example.com/nic=3"), "example.com/nic")

	e.Create(objects.Deployment("app", 1, pinnedTo(node.Name, objects.Guaranteed("example.com/nic=1"))))
	e.WaitHeld("app", 1, `rejected a pod like this with UnexpectedAdmissionError`)
	e.WaitRejections(1)
	expectNoMoreRejections(e, 2*time.Second)
	e.ExpectRejections(3)
}

func TestAHandedOverPodIgnoresOthersAntiAffinityAndGoesWithItsNode(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	node := e.Node(cluster.NodeOptions{Labels: map[string]string{"rack": e.Namespace}})
	loner := objects.Pod("loner", pinnedTo(node.Name, objects.Burstable("cpu=1")))
	loner.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
		{TopologyKey: "rack", LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}},
	}}}
	e.Create(loner)
	resident := e.Resident("resident", node, objects.Burstable("cpu=10"))
	awaitGuardSees(e, node.Name, objects.Burstable("cpu=10"), "OutOfcpu")
	e.Create(objects.Deployment("web", 2, pinnedTo(node.Name, objects.Burstable("cpu=10"))))
	e.WaitHeld("web", 2, `cpu`)

	e.Delete(resident)
	e.WaitRunning("web", 1)
	waiting := e.WaitHeld("web", 1, `cpu`)[0]

	// The controller manager sweeps away the pods that are bound to a node which does not exist.
	e.Must(node.Remove(e.Ctx))
	e.WaitPods("web", 1, "bound to the deleted node", func(pod *v1.Pod) bool { return pod.UID == waiting.UID && pod.Spec.NodeName == node.Name })
}

func TestAPinnedPodRunsBesideADeferredResize(t *testing.T) {
	t.Parallel()
	e := guarded.Join(t)
	node := e.Node(cluster.NodeOptions{})
	growing := e.Resident("growing", node, objects.Burstable("cpu=4"))
	e.Resident("other", node, objects.Burstable("cpu=4"))
	e.Kubectl("patch", "pod", growing.Name, "--subresource=resize", `--patch={"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "14"}}}]}}`)
	e.WaitPods("growing", 1, "deferred", resourcehelper.IsPodResizeDeferred)
	awaitGuardSees(e, node.Name, objects.Burstable("cpu=9"), "the most free is 8")

	e.Create(objects.Deployment("pinned", 1, pinnedTo(node.Name, objects.Burstable("cpu=1"))))
	e.WaitRunning("pinned", 1)
}
