package nodes

import (
	"reflect"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/objects"
)

func TestCompactSharesEqualListsAndChangesNoValue(t *testing.T) {
	pod := objects.Pod("resized", objects.Spec(objects.Guaranteed("cpu=2"), objects.Burstable("memory=1Gi"), objects.Burstable("memory=1073741824")))
	pod.Status.ContainerStatuses = []v1.ContainerStatus{{
		Name: "app", AllocatedResources: objects.Guaranteed("cpu=2").Resources.Requests, Resources: new(objects.Guaranteed("cpu=1").Resources),
	}}
	before := pod.DeepCopy()
	Compact(pod)
	if !reflect.DeepEqual(before, pod) {
		t.Errorf("got %v, want %v", pod, before)
	}
	requests, status := pod.Spec.Containers[0].Resources.Requests, pod.Status.ContainerStatuses[0]
	if reflect.ValueOf(requests).Pointer() != reflect.ValueOf(status.AllocatedResources).Pointer() {
		t.Error("the status has its own copy of the requests")
	}
}
