package integration

import (
	"fmt"
	"math/rand/v2"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// The nodes list all three. The profile ignores the second, and DRA backs the third.
const countedResource, ignoredResource, backedResource = "example.com/nic", "example.com/licence", "example.com/gpu"

// agreementCase is one node with what is on it and promised on it, and a pod to ask about.
type agreementCase struct {
	node string
	// scheduled may go only to that node, and pinned names it. Both are as the API server would store them.
	scheduled, pinned *v1.Pod
}

// caseMaker creates random cases on nodes that have no kubelet, so that they stay as they are.
type caseMaker struct {
	*harness.Env
	*rand.Rand
	priorities []string
}

func (m caseMaker) oneIn(n int) bool { return m.IntN(n) == 0 }

func (m caseMaker) pod(name string, extras ...string) *v1.Pod {
	container := objects.Guaranteed(fmt.Sprintf("cpu=%d %s", 1+m.IntN(8), extras[m.IntN(len(extras))]))
	if m.oneIn(4) {
		container = objects.Burstable(fmt.Sprintf("cpu=%d", 1+m.IntN(4)))
	}
	pod := objects.Pod(name, objects.Spec(container))
	pod.Spec.PriorityClassName = m.priorities[m.IntN(len(m.priorities))]
	return pod
}

func (m caseMaker) create(pod *v1.Pod, status func(*v1.PodStatus)) {
	m.Create(pod)
	status(&pod.Status)
	m.Must(m.Cluster.Objects.Status().Update(m.Ctx, pod))
}

func (m caseMaker) make(name string) agreementCase {
	allocatable := fmt.Sprintf("cpu=14 memory=32Gi pods=20 %s=1 %s=0 %s=0", countedResource, ignoredResource, backedResource)
	node, err := m.Cluster.AddBareNode(m.Ctx, name, map[string]string{"case": name}, objects.Resources(allocatable))
	m.Must(err)
	if m.oneIn(15) {
		node.Status.Conditions = append(node.Status.Conditions, v1.NodeCondition{Type: v1.NodeDiskPressure, Status: v1.ConditionTrue})
		m.Must(m.Cluster.Objects.Status().Update(m.Ctx, node))
	}
	facts := objects.ZonedFacts(name, 8, 6)
	if m.oneIn(8) {
		facts.Spec.StaticPods = []v1alpha1.StaticPod{{UID: "hidden", Namespace: "missing", Name: "hidden", Requests: objects.Resources("cpu=6")}}
	}
	for i := range m.IntN(3) {
		m.addResident(fmt.Sprint(name, "-resident-", i), facts)
	}
	if !m.oneIn(4) {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(facts)
		m.Must(err)
		m.Must(m.Cluster.Objects.Create(m.Ctx, &unstructured.Unstructured{Object: content}))
		m.Create(objects.AgentLease(name))
	}
	if m.oneIn(2) {
		nominee := m.pod(name+"-nominee", "")
		// With a volume to be made, its nomination does not lapse during the test.
		nominee.Spec.SchedulerName, nominee.Spec.Volumes = "another", []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}}}
		m.create(nominee, func(s *v1.PodStatus) { s.NominatedNodeName = name })
	}

	pod := m.pod(name, "", "", countedResource+"=1", ignoredResource+"=1", backedResource+"=1")
	pod.Spec.SchedulerName, pod.Spec.NodeSelector = names.Scheduler, map[string]string{"case": name}
	m.Must(m.TryCreate(pod, client.DryRunAll))
	pinned := pod.DeepCopy()
	pinned.Spec.NodeName = name
	pinned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", UID: "web", Controller: new(true)}}
	return agreementCase{node: name, scheduled: pod, pinned: pinned}
}

// addResident adds a pod that is in flight, or runs, or runs while it is being resized or deleted.
func (m caseMaker) addResident(name string, facts *v1alpha1.NodeFacts) {
	pod := m.pod(name, "", "", "", countedResource+"=1")
	if pod.Spec.NodeName = facts.Name; !m.oneIn(3) {
		m.Create(pod)
		return
	}
	granted := objects.Burstable("cpu=500m").Resources
	pod.Spec.Containers[0].Resources = granted
	resize := []string{"", "", v1.PodReasonDeferred, v1.PodReasonInfeasible}[m.IntN(4)]
	if resize != "" {
		pod.Spec.Containers[0].Resources = objects.Burstable("cpu=9").Resources
	}
	m.create(pod, func(s *v1.PodStatus) {
		s.Phase, s.StartTime = v1.PodRunning, new(metav1.Now())
		s.ContainerStatuses = []v1.ContainerStatus{{Name: "app", AllocatedResources: granted.Requests, Resources: &granted}}
		if resize != "" {
			s.Conditions = []v1.PodCondition{{Type: v1.PodResizePending, Status: v1.ConditionTrue, Reason: resize}}
		}
	})
	if m.oneIn(4) {
		m.Delete(pod)
	}
}
