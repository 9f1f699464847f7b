package vacancy

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

const gpu = "example.com/gpu"

// machine has two zones of 8 CPUs and 4 GPUs, and has admitted pods of the given sizes in turn.
func machine(t testing.TB, policy string, pods ...string) *admission.Node {
	spec := &objects.ZonedFacts("a", 8, 8).Spec
	spec.Kubelet.TopologyManagerPolicy = policy
	spec.Devices = objects.EvenDevices(gpu, 2, 4)
	facts, err := admission.NewFacts(spec)
	if err != nil {
		t.Fatal(err)
	}
	node := admission.NewNode(apistub.Node("a", "cpu=16 "+gpu+"=8"), nil, admission.Knowledge{Facts: facts})
	for i, limits := range pods {
		pod := apistub.Pod(fmt.Sprint("p", i), objects.Guaranteed(limits))
		node = admission.NewNode(node.Object(), append(node.Pods(), pod), node.KnowledgeAfter(pod))
	}
	return node
}

func TestWhatAPodCouldGet(t *testing.T) {
	const single = "single-numa-node"
	for name, tc := range map[string]struct {
		node *admission.Node
		// want is the most CPUs, the pieces of GPUs, and the GPUs of no use to pods of 1 and of 4.
		want string
	}{
		"empty":                        {machine(t, single), "8000 [4 4] 0 0"},
		"a device taken in each zone":  {machine(t, single, "cpu=5 "+gpu+"=1", "cpu=4 "+gpu+"=1"), "4000 [3 3] 0 6"},
		"a zone out of CPUs":           {machine(t, single, "cpu=8"), "8000 [4] 4 4"},
		"the emptier zone out of CPUs": {machine(t, single, "cpu=8", "cpu=1 "+gpu+"=2"), "7000 [2] 4 6"},
		"a node out of memory":         {machine(t, single, "cpu=1 memory=64Gi"), "0 [] 8 8"},
		"best-effort spans zones":      {machine(t, "best-effort", "cpu=5 "+gpu+"=1", "cpu=4 "+gpu+"=1"), "7000 [6] 0 2"},
		"restricted spans if it must":  {machine(t, "restricted"), "16000 [8] 0 0"},
		"zones unknown":                {admission.NewNode(apistub.Node("a", "cpu=3500m "+gpu+"=6"), nil, admission.Knowledge{}), "3000 [6] 0 2"},
	} {
		rooms := Of(tc.node)
		of := func(name v1.ResourceName) Room {
			return rooms[slices.IndexFunc(rooms, func(r Room) bool { return r.Resource == name })]
		}
		if got := fmt.Sprint(of(v1.ResourceCPU).Largest(), of(gpu).Pieces, of(gpu).Unusable(1), of(gpu).Unusable(4)); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func BenchmarkOf(b *testing.B) {
	node := machine(b, "single-numa-node", "cpu=5 "+gpu+"=1", "cpu=4 "+gpu+"=1")
	for b.Loop() {
		Of(node)
	}
}

func TestTheHostsHugepagesAreNoRoom(t *testing.T) {
	const pages = "hugepages-1Gi"
	for policy, want := range map[string]int64{"Static": 1 << 30, "None": 5 << 30} {
		spec := &objects.ZonedFacts("a", 8, 8).Spec
		spec.Kubelet.MemoryManagerPolicy = policy
		for i := range spec.Zones {
			spec.Zones[i].Memory = []v1alpha1.ZoneMemory{{Resource: pages, Total: 4 << 30, Allocatable: 4 << 30}, {Resource: "memory", Total: 1 << 35, Allocatable: 1 << 35}}
		}
		spec.Zones[0].Memory[0].TakenByHost = 3 << 30 // The kubelet tries this zone first.
		facts, err := admission.NewFacts(spec)
		if err != nil {
			t.Fatal(err)
		}
		rooms := Of(admission.NewNode(apistub.Node("a", "cpu=16 "+pages+"=8Gi"), nil, admission.Knowledge{Facts: facts}))
		if room := rooms[slices.IndexFunc(rooms, func(r Room) bool { return r.Resource == pages })]; room.Free != 5<<30 || room.Largest() != want {
			t.Errorf("with the memory policy %s the room is %+v, want %d for one pod", policy, room, want)
		}
	}
}

func TestASmallerZoneMayHaveMorePagesThanOneThatTheHostUses(t *testing.T) {
	const pages = "hugepages-1Gi"
	spec := &objects.ZonedFacts("a", 8, 8).Spec
	spec.Kubelet.MemoryManagerPolicy = "Static"
	for i, size := range []int64{2 << 30, 4 << 30} {
		spec.Zones[i].Memory = []v1alpha1.ZoneMemory{{Resource: pages, Total: size, Allocatable: size}, {Resource: "memory", Total: 1 << 35, Allocatable: 1 << 35}}
	}
	spec.Zones[1].Memory[0].TakenByHost = 3 << 30
	facts, err := admission.NewFacts(spec)
	if err != nil {
		t.Fatal(err)
	}
	if _, got := largest(admission.NewNode(apistub.Node("a", "cpu=16 "+pages+"=6Gi"), nil, admission.Knowledge{Facts: facts}), pages, 3<<30); got != 2<<30 {
		t.Errorf("the largest pod has %d bytes of pages, want 2Gi", got)
	}
}
