package numa

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

const (
	gi  = int64(1) << 30
	nic = "example.com/nic"
)

type facts = v1alpha1.NodeFactsSpec

// newFacts has a socket for each zone, and in it cores of two threads, 16Gi, four 1Gi pages and two NICs.
// The first thread of each zone is reserved.
func newFacts(policy string, zones, cores int, changes ...func(*facts)) *facts {
	f := &facts{
		Kubelet: v1alpha1.KubeletSettings{
			Version: "v1.37.2", TopologyManagerPolicy: policy, TopologyManagerScope: "container",
			CPUManagerPolicy: "static", MemoryManagerPolicy: "Static", PodLevelResources: true,
		},
		Devices: []v1alpha1.DevicePool{{Resource: nic}},
	}
	var reserved []string
	for z := range int32(zones) {
		zone := v1alpha1.Zone{ID: z, Memory: []v1alpha1.ZoneMemory{
			{Resource: "hugepages-1Gi", Total: 4 * gi, Allocatable: 4 * gi},
			{Resource: "memory", Total: 20 * gi, Allocatable: 16 * gi},
		}}
		for c := int(z) * cores; c < int(z+1)*cores; c++ {
			zone.Cores = append(zone.Cores, v1alpha1.Core{CPUs: fmt.Sprintf("%d,%d", c, c+zones*cores), Socket: z})
		}
		reserved = append(reserved, fmt.Sprint(int(z)*cores))
		f.Zones = append(f.Zones, zone)
		f.Devices[0].Groups = append(f.Devices[0].Groups, v1alpha1.DeviceGroup{Zones: []int32{z}, Healthy: 2})
	}
	f.Kubelet.ReservedCPUs = strings.Join(reserved, ",")
	for _, change := range changes {
		change(f)
	}
	return f
}

func cpuOption(name string) func(*facts) {
	return func(f *facts) { f.Kubelet.CPUManagerPolicyOptions = map[string]string{name: "true"} }
}

func noMemoryManager(f *facts) { f.Kubelet.MemoryManagerPolicy = "None" }

// container reads limits such as "cpu=2,memory=1Gi", after an optional "init:" or "sidecar:".
func container(spec string) (v1.Container, string) {
	role, limits, found := strings.Cut(spec, ":")
	if !found {
		role, limits = "app", spec
	}
	list := v1.ResourceList{v1.ResourceCPU: resource.MustParse("500m"), v1.ResourceMemory: resource.MustParse("64Mi")}
	for limit := range strings.SplitSeq(strings.ReplaceAll(limits, "nic", nic), ",") {
		name, value, _ := strings.Cut(limit, "=")
		list[v1.ResourceName(name)] = resource.MustParse(value)
	}
	c := v1.Container{Resources: v1.ResourceRequirements{Requests: list, Limits: list.DeepCopy()}}
	if role == "sidecar" {
		c.RestartPolicy = new(v1.ContainerRestartPolicyAlways)
	}
	return c, role
}

var lastUID int

// guaranteed makes a Guaranteed pod with a UID of its own.
func guaranteed(containers ...string) *v1.Pod {
	lastUID++
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{UID: types.UID(fmt.Sprint(lastUID))}}
	for i, spec := range containers {
		c, role := container(spec)
		if c.Name = fmt.Sprint(role, i); role == "app" {
			pod.Spec.Containers = append(pod.Spec.Containers, c)
		} else {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, c)
		}
	}
	return pod
}

func each(specs ...string) (pods []*v1.Pod) {
	for _, spec := range specs {
		pods = append(pods, guaranteed(spec))
	}
	return pods
}

func node(t testing.TB, f *facts) *Node {
	t.Helper()
	n, err := FromFacts(f)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

// settle admits pods one by one and adds them to the facts.
func settle(t testing.TB, f *facts, pods ...*v1.Pod) *Node {
	t.Helper()
	for i, pod := range pods {
		for way := range node(t, f).With(pods[:i]).Ways(NewPod(pod)) {
			if way.Refusal != (refusal.Refusal{}) {
				t.Fatalf("resident %d %s", i, way.Refusal.Detail("n1"))
			}
			way.Holding.UID = pod.UID
			f.Pods = append(f.Pods, way.Holding)
			break
		}
	}
	return node(t, f)
}

// say puts a verdict in a few words.
func say(v Verdict) string {
	switch v.Outcome {
	case Refused, Wait:
		return string(v.Refusals[0].Cause)
	case Unknown:
		return "unknown: " + v.Doubt
	}
	return "admitted"
}

// holdingOf gives a pod those CPUs, and 64Mi in a zone.
func holdingOf(pod *v1.Pod, cpus string, zone int32) v1alpha1.PodHolding {
	return v1alpha1.PodHolding{UID: pod.UID, CPUs: cpus, Memory: []v1alpha1.MemoryBlock{
		{Container: "app0", Resource: "memory", Zones: []int32{zone}, Bytes: gi / 16},
	}}
}
