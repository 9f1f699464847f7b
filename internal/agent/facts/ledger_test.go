package facts

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/machine"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

func TestLedgerIsPublishedOnlyWhenBlocksDoNotTell(t *testing.T) {
	block := func(bytes int64, zones ...int32) []v1alpha1.MemoryBlock {
		return []v1alpha1.MemoryBlock{{Resource: "memory", Zones: zones, Bytes: bytes}}
	}
	books := []v1alpha1.ZoneLedger{{Group: []int32{0}}, {Group: []int32{1}, Pinned: map[v1.ResourceName]int64{"memory": 3}}}
	for name, tc := range map[string]struct {
		active, ended []v1alpha1.MemoryBlock
		admitting     bool
		want          *v1alpha1.MemoryLedger
	}{
		"the blocks add up":                              {block(1, 1), block(2, 1), false, nil},
		"a block spans zones":                            {block(1, 1), block(2, 0, 1), false, &v1alpha1.MemoryLedger{Zones: books, Ended: block(2, 0, 1)}},
		"the kubelet's sum is off":                       {block(3, 0), nil, false, &v1alpha1.MemoryLedger{Zones: books}},
		"a new pod is in the books and has no block yet": {block(1, 1), nil, true, nil},
	} {
		o := &observation{layout: &machine.Layout{Zones: []v1alpha1.Zone{{ID: 0}, {ID: 1}}}, pods: []kubelet.Pod{{UID: "active"}}}
		o.admitting = tc.admitting
		o.state.Memory.Ledger = map[int32]v1alpha1.ZoneLedger{0: books[0], 1: books[1]}
		o.state.Memory.Pods = map[types.UID][]v1alpha1.MemoryBlock{"active": tc.active, "ended": tc.ended}
		if diff := cmp.Diff(tc.want, o.ledger()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
