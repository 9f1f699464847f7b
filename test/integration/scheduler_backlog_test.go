package integration

import (
	"fmt"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func TestASchedulerStartsInTheWreckageOfAStorm(t *testing.T) {
	t.Parallel()
	// The controller manager collects Failed pods only beyond this many.
	const backlog, nodes = 12500, 25
	e := harness.Own(t, cluster.Options{NoControllers: true})
	wide := e.Spec(objects.Guaranteed("cpu=9"))

	t.Log("a real kubelet rejects the pod of which the backlog is copies")
	kubelet := e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
	original := objects.Pod("storm", wide)
	original.Spec.NodeName = kubelet.Name
	e.Create(original)
	e.WaitRejections(1)
	e.Get(original)
	e.Must(kubelet.Remove(e.Ctx))
	e.Delete(original)

	failed := make([]*v1.Pod, backlog)
	for i := range failed {
		failed[i] = original.DeepCopy()
		failed[i].Name, failed[i].Spec.NodeName = fmt.Sprint("storm-", i), fmt.Sprint("n", i%nodes)
		if i < nodes {
			e.BareNode(failed[i].Spec.NodeName, "cpu=16 memory=32Gi")
		}
	}
	e.Must(e.Cluster.PlantPods(e.Ctx, failed))
	e.Eventually("the API server to count the backlog", func() error {
		list, err := e.Cluster.Client.CoreV1().Pods(e.Namespace).List(e.Ctx, metav1.ListOptions{Limit: 1})
		if err == nil && (list.RemainingItemCount == nil || *list.RemainingItemCount != backlog-1) {
			err = fmt.Errorf("its list says %v", &list.ListMeta)
		}
		return err
	})

	scheduler := e.Scheduler(backoffOf("1h"))
	e.Create(objects.Pod("plain", e.Spec()))
	bound := func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" }
	e.WaitPods("plain", 1, "bound", bound)
	e.Eventually("one lesson for each node", func() error {
		if lessons := e.Metric(scheduler, "headroom_lessons", nil); lessons != nodes {
			return fmt.Errorf("there are %v", lessons)
		}
		return nil
	})
	e.Create(objects.Pod("wide", wide))
	e.WaitHeld("wide", 1, `rejected a pod like this with TopologyAffinityError`)

	e.BareNode("fresh", "cpu=16 memory=32Gi")
	if node := e.WaitPods("wide", 1, "bound", bound)[0].Spec.NodeName; node != "fresh" {
		t.Errorf("the pod went to %s, which has rejected %d like it", node, backlog/nodes)
	}
}
