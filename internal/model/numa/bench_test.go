//go:build unix

package numa

import (
	"fmt"
	"runtime"
	"slices"
	"syscall"
	"testing"

	v1 "k8s.io/api/core/v1"
)

type scene struct {
	name     string
	policy   string
	pod      []string
	inFlight []string
	want     string
}

// scenes play on busy nodes: each zone has 64 threads, and 46 are taken.
var scenes = []scene{
	{"admitted", "single-numa-node", []string{"cpu=4,memory=1Gi"}, nil, "admitted"},
	{"refused", "single-numa-node", []string{"cpu=20,memory=1Gi"}, nil, "ZoneShortage"},
	{"sidecar-hugepages-device", "single-numa-node", []string{"sidecar:cpu=1", "cpu=4,hugepages-1Gi=1Gi,nic=1"}, nil, "admitted"},
	{"init-cpus", "single-numa-node", []string{"init:cpu=2", "cpu=4"}, nil, "admitted"},
	{"restricted", "restricted", []string{"cpu=4,memory=1Gi,nic=1"}, nil, "admitted"},
	{"best-effort-spanning", "best-effort", []string{"cpu=20,memory=1Gi,nic=1"}, nil, "admitted"},
	{"3-in-flight-roomy", "single-numa-node", []string{"cpu=4"}, []string{"cpu=2", "cpu=3", "cpu=4"}, "admitted"},
	{"3-in-flight-tight", "single-numa-node", []string{"cpu=8"}, []string{"cpu=5", "cpu=6", "cpu=7"}, "admitted"},
	{"30-in-flight-alike", "single-numa-node", []string{"cpu=1"}, slices.Repeat([]string{"cpu=1"}, 30), "admitted"},
}

func busyNode(policy string, zones int) (*facts, []*v1.Pod) {
	f := newFacts(policy, zones, 32)
	var residents []*v1.Pod
	for z, zone := range f.Zones {
		for i := range 23 {
			pod := guaranteed("cpu=2")
			f.Pods = append(f.Pods, holdingOf(pod, zone.Cores[i+1].CPUs, int32(z)))
			residents = append(residents, pod)
		}
	}
	return f, residents
}

func (s scene) set(t testing.TB, zones int) (*View, *Pod) {
	f, residents := busyNode(s.policy, zones)
	view, pod := node(t, f).With(append(residents, each(s.inFlight...)...)), NewPod(guaranteed(s.pod...))
	if got := say(view.Admit(pod)); got != s.want {
		t.Fatalf("got %s, want %s", got, s.want)
	}
	return view, pod
}

// measure also reports CPU time, which other load on the machine disturbs less.
func measure(b *testing.B, op func()) {
	used := func() int64 {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	b.ReportAllocs()
	before := used()
	for b.Loop() {
		op()
	}
	b.ReportMetric(float64(used()-before)/float64(b.N), "cpu-ns/op")
}

func BenchmarkAdmit(b *testing.B) {
	for _, zones := range []int{2, 8} {
		for _, s := range scenes {
			b.Run(fmt.Sprintf("%d-zones/%s", zones, s.name), func(b *testing.B) {
				view, pod := s.set(b, zones)
				measure(b, func() { view.Admit(pod) })
			})
		}
	}
}

func BenchmarkWith(b *testing.B) {
	f, pods := busyNode("single-numa-node", 2)
	n := node(b, f)
	pods = append(pods[1:], guaranteed("cpu=4"))
	measure(b, func() { n.With(pods) })
}

// BenchmarkFromFacts also reports the memory that a node keeps.
func BenchmarkFromFacts(b *testing.B) {
	for _, zones := range []int{2, 8} {
		b.Run(fmt.Sprintf("%d-zones", zones), func(b *testing.B) {
			f, _ := busyNode("single-numa-node", zones)
			measure(b, func() { node(b, f) })
			heap := func() float64 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				return float64(stats.HeapAlloc)
			}
			nodes, before := make([]*Node, 200), heap()
			for i := range nodes {
				nodes[i] = node(b, f)
			}
			b.ReportMetric((heap()-before)/float64(len(nodes)), "B/node")
			runtime.KeepAlive(nodes)
		})
	}
}

// BenchmarkCostly measures pods that run into the bounds, and reports their steps.
func BenchmarkCostly(b *testing.B) {
	for _, s := range costlyScenes {
		b.Run(s.name, func(b *testing.B) {
			view, pod, steps := node(b, s.facts).With(s.inFlight), NewPod(guaranteed(s.pod...)), 0
			measure(b, func() {
				a := newAttempt(&view.node.machine)
				a.admit(view, pod)
				steps = a.steps
				a.done()
			})
			b.ReportMetric(float64(steps), "steps/op")
		})
	}
}
