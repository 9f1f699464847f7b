package facts

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

func TestHugePagesTakenByHost(t *testing.T) {
	const pages = "hugepages-2Mi"
	type pod struct {
		request  int64
		pinnedTo []int32
	}
	for name, tc := range map[string]struct {
		pods       []pod
		used, want [2]int64
	}{
		"with no pods, all that is used":        {nil, [2]int64{3, 1}, [2]int64{3, 1}},
		"a pinned pod explains only its zone":   {[]pod{{4, []int32{1}}}, [2]int64{3, 1}, [2]int64{3, 0}},
		"an unpinned pod is counted only once":  {[]pod{{3, nil}}, [2]int64{2, 2}, [2]int64{0, 1}},
		"a pod that can use either zone yields": {[]pod{{2, nil}, {2, []int32{0}}}, [2]int64{2, 2}, [2]int64{0, 0}},
	} {
		o := &observation{layout: &machine.Layout{Zones: []v1alpha1.Zone{{ID: 0}, {ID: 1}}}}
		o.state.Memory.Pods = map[types.UID][]v1alpha1.MemoryBlock{}
		for zone, used := range tc.used {
			o.hugePages = append(o.hugePages, machine.HugePagePool{Zone: int32(zone), Resource: pages, Total: 8, Used: used})
		}
		for i, p := range tc.pods {
			uid := types.UID(rune('a' + i))
			o.pods = append(o.pods, kubelet.Pod{UID: uid, Requests: v1.ResourceList{pages: *resource.NewQuantity(p.request, resource.BinarySI)}})
			if p.pinnedTo != nil {
				o.state.Memory.Pods[uid] = []v1alpha1.MemoryBlock{{Resource: pages, Zones: p.pinnedTo, Bytes: p.request}}
			}
		}
		zones := o.zones()
		if got := [2]int64{zones[0].Memory[0].TakenByHost, zones[1].Memory[0].TakenByHost}; got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}
