package nrt

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"headroom.internal/headroom/internal/model/numa"
)

func TestParseNamesWhatIsWrong(t *testing.T) {
	for want, spoil := range map[string]func(zones topologyv1alpha2.ZoneList){
		`"numa0"`:                    func(z topologyv1alpha2.ZoneList) { z[0].Name = "numa0" },
		"zone 0 is listed twice":     func(z topologyv1alpha2.ZoneList) { z[1].Name = "node-00" },
		`zone 1 lists "cpu" twice`:   func(z topologyv1alpha2.ZoneList) { z[1].Resources[1].Name = "cpu" },
		"-1 is out of range":         func(z topologyv1alpha2.ZoneList) { z[0].Resources[0].Available = resource.MustParse("-1") },
		"+Inf is out of range":       func(z topologyv1alpha2.ZoneList) { z[0].Resources[0].Capacity = resource.MustParse("1e999") },
		"9 is available, but only 7": func(z topologyv1alpha2.ZoneList) { z[0].Resources[0].Available = resource.MustParse("9") },
	} {
		object := topology(single, "container", "", "")
		spoil(object.Zones)
		if _, err := Parse(object); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestParseTakesWhatExportersWrite(t *testing.T) {
	t.Run("the deprecated policy field", func(t *testing.T) {
		object := topology("", "", "", "")
		object.TopologyPolicies = []string{string(topologyv1alpha2.SingleNUMANodePodLevel)}
		expect(t, parse(t, object).With(nil), asks("cpu=4", "cpu=4"), "ZoneShortage")
	})
	t.Run("zones out of order, with gaps, among sockets", func(t *testing.T) {
		object := topology(single, "container", "", "")
		object.Zones[0].Name = "node-8"
		object.Zones = append(object.Zones, topologyv1alpha2.Zone{Name: "socket-0", Type: "Socket"})
		view := parse(t, object).With(nil)
		if zones := view.Zones(); len(zones) != 2 || zones[0].ID != 1 || zones[1].ID != 8 {
			t.Errorf("zones = %+v", zones)
		}
		if got := view.Admit(asks("cpu=8")).Refusals[0].Zones; got != 1<<1 {
			t.Errorf("the refusal names zones %b, want zone 1", got)
		}
	})
	t.Run("no allocatable CPUs, as without the static policy", func(t *testing.T) {
		object := topology(single, "container", "", "")
		for z := range object.Zones {
			object.Zones[z].Resources[0] = topologyv1alpha2.ResourceInfo{Name: "cpu", Capacity: resource.MustParse("8")}
		}
		expect(t, parse(t, object).With(nil), asks("cpu=12"), "Admitted")
	})
	t.Run("no zones", func(t *testing.T) {
		expect(t, parse(t, topology(restricted, "pod")).With([]*v1.Pod{old("a", "cpu=1")}), asks("cpu=12"), "Admitted")
	})
	t.Run("more than 8 zones", func(t *testing.T) {
		view := parse(t, topology(single, "container", make([]string, 9)...)).With(nil)
		if expect(t, view, asks("cpu=12"), "Unknown"); view.Doubt() != numa.DoubtZones {
			t.Errorf("doubt = %q", view.Doubt())
		}
	})
	t.Run("more kinds of device than are judged", func(t *testing.T) {
		object := topology(single, "container", "", "")
		for i := range 2 * maxPools {
			one := resource.MustParse("1")
			object.Zones[0].Resources = append(object.Zones[0].Resources, topologyv1alpha2.ResourceInfo{Name: fmt.Sprint("a.example/pool-", i), Allocatable: one, Available: one})
		}
		expect(t, parse(t, object).With(nil), asks("memory=13Gi"), "ZoneShortage")
	})
}

func TestSameContentIgnoresOnlyTheTimeOfTheWrite(t *testing.T) {
	object := topology(single, "container", "", "")
	first := parse(t, object)
	object.ManagedFields[0].Time.Time = written.Add(time.Minute)
	if !parse(t, object).SameContent(first) {
		t.Error("the same amounts differ")
	}
	if parse(t, topology(single, "container", "cpu=6", "")).SameContent(first) || parse(t, topology(single, "pod", "", "")).SameContent(first) {
		t.Error("other amounts or settings are the same")
	}
}

// FuzzParse checks that whatever is accepted can be judged by, and that every refusal can be put into words.
func FuzzParse(f *testing.F) {
	resident := old("a", "cpu=4")
	for _, object := range []*topologyv1alpha2.NodeResourceTopology{
		sign(topology(single, "container", "cpu=3 memory=12032Mi", ""), "all", resident),
		sign(topology(restricted, "pod", "", "cpu=0", "example.com/nic=0"), "with-exclusive-resources"),
		topology("best-effort", "container", ""),
	} {
		seed, err := json.Marshal(object)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(seed)
	}
	longExponent := regexp.MustCompile(`[eE][-+]?\d{5}`) // package nodereports stops these before decoding
	pods := []*v1.Pod{resident, withInit(assumed("b", "cpu=2 example.com/nic=1", "cpu=500m"), "cpu=1")}
	f.Fuzz(func(t *testing.T, text []byte) {
		var object topologyv1alpha2.NodeResourceTopology
		if longExponent.Match(text) || json.Unmarshal(text, &object) != nil {
			return
		}
		report, err := Parse(&object)
		if err != nil {
			return
		}
		report = besides(report, resident)
		for _, present := range [][]*v1.Pod{pods[:1], pods, nil} {
			view := report.With(present)
			for _, z := range view.Zones() {
				if slices.ContainsFunc(z.Resources, func(r numa.ResourceUsage) bool { return r.Free < 0 || r.Free > r.Allocatable }) {
					t.Errorf("impossible amounts in %+v", z)
				}
			}
			for _, pod := range []*numa.Pod{asks("cpu=5"), asks("cpu=12 hugepages-1Gi=6Gi"), asks("cpu=3", "example.com/nic=3")} {
				if verdict := view.Admit(pod); verdict.Outcome == numa.Refused && verdict.Refusals[0].Detail("n") == "" {
					t.Errorf("no words for %+v", verdict.Refusals)
				}
			}
		}
	})
}
