package main

import (
	"encoding/xml"
	"math"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
)

func TestOnlyLopsidedMachinesRejectTheAlignedWorkload(t *testing.T) {
	for index := range 2 * lopsidedEvery {
		for _, zones := range []int{2, 4, 8} {
			m := newMachine(index, scenario{workloads[0], 1, zones, fewPods})
			if err := m.admit(newPod("new", alignedContainer(index))); (err != nil) != m.lopsided {
				t.Errorf("%s with %d zones: got %v", m.name, zones, err)
			}
		}
	}
}

func TestAFullClusterIsAsFullAsItSays(t *testing.T) {
	full, _ := parseWorkload("full")
	for _, s := range []scenario{{full, 100, 2, 30}, {full, 100, 8, 100}} {
		var millicores int64
		for _, m := range s.machines() {
			for _, pod := range m.pods {
				millicores += pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
			}
		}
		if load := float64(millicores) / float64(1000*usableCPU*s.nodes); math.Abs(load-full.load) > 0.02 {
			t.Errorf("%s: the load is %.3f", s, load)
		}
	}
}

func TestADoomedBindFailsARunOfHeadroom(t *testing.T) {
	machines := scenario{workloads[0], 1, 2, fewPods}.machines()
	for _, exact := range []bool{true, false} {
		f, err := newFleet(workloads[0], machines, exact)
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		err = f.start([]*v1.Pod{boundTo(machines[0].name, *newPod("new", alignedContainer(0)))})
		if rejected := err != nil && strings.Contains(err.Error(), "would be rejected"); rejected != exact || f.tempted != 1 {
			t.Errorf("exact=%v: got %v, and %d doomed binds", exact, err, f.tempted)
		}
	}
}

func TestTheChartShowsFiguresAndTheirRatios(t *testing.T) {
	r := result{scenario{workloads[0], 500, 2, 3}, map[scheduler]sample{stock: {2, 200, 200}, headroom: {2.5, 150, 220}}}
	var svg struct {
		Texts []string `xml:"text"`
	}
	if err := xml.Unmarshal(draw([]result{r}), &svg); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{"numa, 500 nodes of 3 pods, 2 zones", "2.00", "2.50 (1.25×)", "150 (0.75×)", "220 (1.10×)"} {
		if !slices.Contains(svg.Texts, want) {
			t.Errorf("no %q among %q", want, svg.Texts)
		}
	}
}
