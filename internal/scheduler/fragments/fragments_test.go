package fragments

import (
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/component-base/metrics/legacyregistry"

	"headroom.internal/headroom/internal/model/vacancy"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/nodes/nodestest"
	"headroom.internal/headroom/test/apistub"
)

func series(t *testing.T, name string) (all []string) {
	families, err := legacyregistry.DefaultGatherer.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, metric := range family.Metric {
			if family.GetName() == name {
				var labels []string
				for _, label := range metric.Label {
					labels = append(labels, label.GetValue())
				}
				all = append(all, fmt.Sprint(strings.Join(labels, " "), "=", metric.Gauge.GetValue()))
			}
		}
	}
	return all
}

func TestSeriesFollowTheNodesAndStayBounded(t *testing.T) {
	sources := nodes.Sources{Reports: nodestest.NoReports,
		Pods:  cache.NewSharedIndexInformer(&cache.ListWatch{}, &v1.Pod{}, 0, cache.Indexers{}),
		Nodes: cache.NewSharedIndexInformer(&cache.ListWatch{}, &v1.Node{}, 0, cache.Indexers{})}
	state, err := nodes.New(sources)
	if err != nil {
		t.Fatal(err)
	}
	m := NewMeter(state)
	set := func(name, allocatable string, cordoned bool) {
		node := apistub.Node(name, "cpu=4 "+allocatable)
		node.Spec.Unschedulable = cordoned
		if err := sources.Nodes.GetIndexer().Update(node); err != nil {
			t.Fatal(err)
		}
		m.note(name)
		m.update(t.Context())
	}
	expect := func(want string) {
		t.Helper()
		if got := fmt.Sprint(series(t, "headroom_free_devices"), series(t, "headroom_unusable_devices")); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	set("a", "x.io/gpu=3", false)
	set("b", "x.io/gpu=4", false)
	expect("[x.io/gpu=7] [1 x.io/gpu=0 2 x.io/gpu=1 4 x.io/gpu=3]")
	set("b", "x.io/gpu=4", true)
	expect("[x.io/gpu=3] [1 x.io/gpu=0 2 x.io/gpu=1]")
	set("a", "", false)
	expect("[] []")

	for i := range 100 {
		set(fmt.Sprint("n", i), fmt.Sprintf("x.io/gpu=1 a.io/device-%d=1", i), false)
	}
	if got := series(t, "headroom_largest_pod"); len(got) != vacancy.MostResources || got[len(got)-1] != "x.io/gpu=1" {
		t.Errorf("the largest pods are %v, want %d with the common device among them", got, vacancy.MostResources)
	}
}
