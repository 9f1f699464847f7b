package integration

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// The node has one zone with the NICs, for which the waiting pod is first in the queue.
func TestAnUpdatedPodGetsItsRoomBack(t *testing.T) {
	t.Parallel()
	const nic = "example.com/nic"
	deployment := func(strategy appsv1.DeploymentStrategy) func(v1.PodSpec) (client.Object, *v1.PodSpec) {
		return func(spec v1.PodSpec) (client.Object, *v1.PodSpec) {
			d := objects.Deployment("db", 1, spec)
			d.Spec.Strategy = strategy
			return d, &d.Spec.Template.Spec
		}
	}
	for name, build := range map[string]func(v1.PodSpec) (client.Object, *v1.PodSpec){
		"statefulset": func(spec v1.PodSpec) (client.Object, *v1.PodSpec) {
			set := objects.StatefulSet("db", 1, spec)
			return set, &set.Spec.Template.Spec
		},
		"recreate": deployment(appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}),
		"no surge": deployment(appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1)),
		}}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := shared.Join(t)
			node := e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode, Devices: []cluster.Devices{cluster.DevicesIn(nic, 0, 0)}})
			e.Agent(node, cluster.AgentOptions{})
			spec := e.Spec(objects.Guaranteed("cpu=4 " + nic + "=1"))
			workload, template := build(spec)
			e.Create(workload)
			e.WaitRunning("db", 1)
			e.Create(objects.Pod("other", spec))
			e.WaitHeld("other", 1, "NUMA zone")

			e.Update(workload, func() { template.Containers[0].Image = "app:2" })
			e.WaitPods("db", 1, "to run the new image", func(pod *v1.Pod) bool {
				return objects.Running(pod) && pod.Spec.Containers[0].Image == "app:2"
			})
			e.WaitHeld("other", 1, "")

			e.Delete(workload)
			e.WaitRunning("other", 1)
			e.ExpectRejections(0)
		})
	}
}
