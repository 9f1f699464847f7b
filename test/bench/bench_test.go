package main

import (
	"encoding/xml"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/test/objects"
)

func TestOnlyLopsidedMachinesRefuseTheAlignedWorkload(t *testing.T) {
	for index := range 3 * lopsidedEvery {
		for _, residents := range []int{1, 3, maxResidents} {
			m := newMachine(index, residents)
			for _, pod := range m.residents {
				pod.UID = types.UID(pod.Name)
			}
			for _, zones := range []int{2, 4, 8} {
				node, err := numa.FromFacts(new(m.facts(zones)))
				if err != nil {
					t.Fatalf("%s with %d residents in %d zones: %v", m.name, residents, zones, err)
				}
				want := numa.Admitted
				if m.lopsided {
					want = numa.Refused
				}
				for i := range 4 {
					pod := numa.NewPod(objects.Pod("new", objects.Spec(workloads[0].container(i))))
					if got := node.With(m.residents).Admit(pod); got.Outcome != want {
						t.Errorf("%s with %d residents in %d zones, pod %d: got %+v, want %v", m.name, residents, zones, i, got, want)
					}
				}
			}
		}
	}
}

func TestARunThatProvesNothingFails(t *testing.T) {
	machines := []*machine{{name: "even"}, {name: "lopsided", lopsided: true}}
	for _, c := range []struct {
		scheduler scheduler
		workload  workload
		node      string
		passes    bool
	}{
		{headroom, workload{aligned: true}, "even", true},
		{headroom, workload{aligned: true}, "lopsided", false},
		{stock, workload{aligned: true}, "lopsided", true},
		{stock, workload{aligned: true}, "even", false},
		{headroom, workload{}, "lopsided", true},
		{stock, workload{stuck: true}, "", true},
		{stock, workload{stuck: true}, "even", false},
	} {
		if err := check(c.scheduler, c.workload, machines, outcome{nodes: map[string]string{"pod": c.node}}); (err == nil) != c.passes {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestTheChartShowsMediansAndTheirRatios(t *testing.T) {
	r := result{scenario{workloads[0], 500, 2}, map[scheduler][]sample{
		stock:    {{9, 100, 200}, {2, 300, 200}, {1, 200, 200}},
		headroom: {{2, 100, 210}, {3, 200, 230}},
	}}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(draw([]result{r}), &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"numa, 500 nodes, 2 zones", "2.00", "2.50 (1.25×)", "150 (0.75×)", "220 (1.10×)"} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("no %q among %q", want, svg.Texts)
		}
	}
}
