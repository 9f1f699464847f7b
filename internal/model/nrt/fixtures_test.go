package nrt

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	"github.com/k8stopologyawareschedwg/podfingerprint"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/test/objects"
)

const (
	single     = "single-numa-node"
	restricted = "restricted"
	// plainZone has 8 CPUs, one of which is reserved.
	plainZone = "cpu=7 memory=12Gi hugepages-1Gi=4Gi example.com/nic=2"
)

var written = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// topology has a plainZone for each list, which overrides what is available there.
func topology(policy, scope string, free ...string) *topologyv1alpha2.NodeResourceTopology {
	object := &topologyv1alpha2.NodeResourceTopology{Attributes: topologyv1alpha2.AttributeList{
		{Name: "topologyManagerPolicy", Value: policy}, {Name: "topologyManagerScope", Value: scope},
	}}
	object.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: written}, FieldsV1: metav1.NewFieldsV1(`{"f:zones":{}}`)}}
	for id, list := range free {
		object.Zones = append(object.Zones, zone(id, objects.Resources(plainZone+" cpu=8"), objects.Resources(plainZone), objects.Resources(plainZone+" "+list)))
	}
	return object
}

func zone(id int, capacity, allocatable, available v1.ResourceList) topologyv1alpha2.Zone {
	z := topologyv1alpha2.Zone{Name: fmt.Sprint("node-", id), Type: "Node"}
	for _, name := range slices.Sorted(maps.Keys(allocatable)) {
		z.Resources = append(z.Resources, topologyv1alpha2.ResourceInfo{
			Name: string(name), Capacity: capacity[name], Allocatable: allocatable[name], Available: available[name],
		})
	}
	return z
}

func unlist(object *topologyv1alpha2.NodeResourceTopology, names ...string) *topologyv1alpha2.NodeResourceTopology {
	for z := range object.Zones {
		object.Zones[z].Resources = slices.DeleteFunc(object.Zones[z].Resources, func(r topologyv1alpha2.ResourceInfo) bool { return slices.Contains(names, r.Name) })
	}
	return object
}

func sign(object *topologyv1alpha2.NodeResourceTopology, method string, pods ...*v1.Pod) *topologyv1alpha2.NodeResourceTopology {
	fingerprint := podfingerprint.NewFingerprint(len(pods))
	for _, pod := range pods {
		_ = fingerprint.AddPod(pod)
	}
	object.Attributes = append(object.Attributes,
		topologyv1alpha2.AttributeInfo{Name: podfingerprint.Attribute, Value: fingerprint.Sign()},
		topologyv1alpha2.AttributeInfo{Name: podfingerprint.AttributeMethod, Value: method})
	return object
}

func parse(t testing.TB, object *topologyv1alpha2.NodeResourceTopology) *Report {
	t.Helper()
	report, err := Parse(object)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

// besides is the report as it is kept for a node that has these pods.
func besides(report *Report, pods ...*v1.Pod) *Report {
	report, _ = report.Compare(pods)
	return report
}

// assumed is a pod that was created long before the write and has just been placed. Each list is a container's limits.
func assumed(name string, limits ...string) *v1.Pod {
	var containers []v1.Container
	for _, list := range limits {
		containers = append(containers, objects.Guaranteed(list))
	}
	pod := objects.Pod(name, objects.Spec(containers...))
	pod.Namespace, pod.UID, pod.CreationTimestamp.Time = "team", types.UID(name), written.Add(-time.Hour)
	return pod
}

// started makes a pod one that was bound and admitted at some offset from the write.
func started(pod *v1.Pod, offset time.Duration) *v1.Pod {
	at := metav1.NewTime(written.Add(offset))
	pod.Status.StartTime = &at
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionTrue, LastTransitionTime: at}}
	return pod
}

func old(name string, limits ...string) *v1.Pod {
	return started(assumed(name, limits...), -time.Minute)
}

func withInit(pod *v1.Pod, limits string) *v1.Pod {
	pod.Spec.InitContainers = append(pod.Spec.InitContainers, objects.Init("setup", objects.Guaranteed(limits)))
	return pod
}

func asks(limits ...string) *numa.Pod { return numa.NewPod(assumed("new", limits...)) }

// outcome is "Admitted", "Unknown" or the cause of the refusal.
func outcome(verdict numa.Verdict) string {
	if len(verdict.Refusals) > 0 {
		return string(verdict.Refusals[0].Cause)
	}
	return verdict.Outcome.String()
}

func expect(t *testing.T, view *View, pod *numa.Pod, want string) {
	t.Helper()
	if verdict := view.Admit(pod); outcome(verdict) != want {
		t.Errorf("got %s (%+v), want %s", outcome(verdict), verdict.Refusals, want)
	}
}
