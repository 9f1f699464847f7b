package numa

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// richFacts uses every field that the model reads.
func richFacts(t testing.TB, policy string) (*facts, []*v1.Pod) {
	f, residents := newFacts(policy, 2, 4, cpuOption("prefer-align-cpus-by-uncorecache")), each("cpu=2,nic=1", "cpu=1,hugepages-1Gi=1Gi")
	f.Kubelet.TopologyManagerPolicyOptions = map[string]string{"prefer-closest-numa-nodes": "true"}
	f.Zones[0].Distances, f.Zones[1].Distances = []int32{10, 20}, []int32{20, 10}
	f.Zones[0].Cores[0].UncoreCache = new(int32(7))
	settle(t, f, residents...)
	f.StaticPods = []v1alpha1.StaticPod{{UID: residents[0].UID}}
	f.MemoryLedger = &v1alpha1.MemoryLedger{
		Zones: []v1alpha1.ZoneLedger{
			{Group: []int32{0}, Pinned: map[v1.ResourceName]int64{"memory": gi / 8, "hugepages-1Gi": gi}},
			{Group: []int32{1}, Pinned: map[v1.ResourceName]int64{"memory": gi}},
		},
		Ended: []v1alpha1.MemoryBlock{{Resource: "memory", Zones: []int32{1}, Bytes: gi}},
	}
	return f, residents
}

func TestMalformedFactsGiveAnError(t *testing.T) {
	for want, spoil := range map[string]func(*facts){
		"kubelet version":                 func(f *facts) { f.Kubelet.Version = "new" },
		"no zones":                        func(f *facts) { f.Zones = nil },
		"out of order":                    func(f *facts) { f.Zones[1].ID = 0 },
		"1 distances for 2 zones":         func(f *facts) { f.Zones[0].Distances = []int32{10} },
		`"3-1" is no CPU`:                 func(f *facts) { f.Zones[0].Cores[0].CPUs = "3-1" },
		"CPU 0 is listed twice":           func(f *facts) { f.Zones[0].Cores[0].CPUs = strings.Repeat("0-1000,", 1<<16) },
		"those of another":                func(f *facts) { f.Zones[1].Cores[0].CPUs = "0" },
		"a reserved CPU is in none":       func(f *facts) { f.Kubelet.ReservedCPUs = "99" },
		"impossible amount":               func(f *facts) { f.Zones[0].Memory[0].Allocatable = math.MaxInt64 },
		"no zone has memory":              func(f *facts) { f.Zones[0].Memory, f.Zones[1].Memory = nil, nil },
		"are listed twice":                func(f *facts) { f.Devices = append(f.Devices, f.Devices[0]) },
		"impossible count":                func(f *facts) { f.Devices[0].Groups[0].Unhealthy = math.MaxInt32 },
		"reserved or held by another pod": func(f *facts) { f.Pods[1].CPUs = f.Pods[0].CPUs },
		"holds devices":                   func(f *facts) { f.Pods[0].Devices[0].Healthy = 3 },
		"in unknown zones":                func(f *facts) { f.Pods[0].Memory[0].Zones = []int32{5} },
		"than their zones have":           func(f *facts) { f.MemoryLedger, f.Pods[0].Memory[0].Bytes = nil, 17*gi },
		"is listed twice":                 func(f *facts) { f.Pods[1].UID = f.Pods[0].UID },
		"more than 8192 pods":             func(f *facts) { f.Pods = make([]v1alpha1.PodHolding, maxEntries+1) },
		"ledger has 1 zones":              func(f *facts) { f.MemoryLedger.Zones = f.MemoryLedger.Zones[:1] },
		"puts zone 0 in the group [1]":    func(f *facts) { f.MemoryLedger.Zones[0].Group = []int32{1} },
		"ledger pins more":                func(f *facts) { f.MemoryLedger.Zones[0].Pinned["memory"] = 17 * gi },
	} {
		f, _ := richFacts(t, "restricted")
		node(t, f)
		spoil(f)
		if _, err := FromFacts(f); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// exercise puts whatever FromFacts accepts to use. It checks the invariants that do not need a kubelet.
func exercise(t *testing.T, f *facts, residents []*v1.Pod) (accepted bool) {
	n, err := FromFacts(f)
	if err != nil {
		return false
	}
	inFlight := []*v1.Pod{guaranteed("init:cpu=1,memory=9Gi", "cpu=3,nic=1"), guaranteed("cpu=9,memory=20Gi")}
	for _, view := range []*View{n.With(residents), n.With(append(inFlight, residents[0]))} {
		for _, pod := range append(each("cpu=4,nic=2,hugepages-1Gi=0", "cpu=12,nic=3,memory=20Gi"), inFlight...) {
			if v := view.Admit(NewPod(pod)); v.Outcome == Refused && v.Refusals[0].Detail("n1") == "" || v.Outcome == Unknown && v.Doubt == "" {
				t.Errorf("a verdict with no grounds: %+v", v)
			}
		}
		for _, zone := range view.Zones() {
			for _, r := range zone.Resources {
				if r.Free < 0 || r.Free > r.Allocatable {
					t.Errorf("zone %d has %+v", zone.ID, r)
				}
			}
		}
	}
	return true
}

var policies = []string{"none", "best-effort", "restricted", "single-numa-node"}

func FuzzFromFacts(f *testing.F) {
	for i, policy := range policies {
		lastUID = 0
		spec, _ := richFacts(f, policy)
		spec.Kubelet.CPUManagerPolicyOptions = map[string]string{cpuOptions[i]: "true"}
		data, err := json.Marshal(spec)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var spec facts
		if json.Unmarshal(data, &spec) == nil {
			lastUID = 0
			exercise(t, &spec, each("cpu=2", "cpu=1"))
		}
	})
}

var cpuOptions = []string{"distribute-cpus-across-numa", "prefer-align-cpus-by-uncorecache", "align-by-socket", "full-pcpus-only", "distribute-cpus-across-cores"}

// Mutating bytes seldom gets past the JSON, so this spoils the fields themselves.
func TestSpoiltFactsNeverPanic(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	accepted := 0
	for i := range 4000 {
		f, residents := richFacts(t, policies[i%len(policies)])
		f.Kubelet.CPUManagerPolicyOptions = map[string]string{cpuOptions[rng.IntN(5)]: "true", cpuOptions[rng.IntN(5)]: "true"}
		for range 1 + rng.IntN(4) {
			spoil(rng, reflect.ValueOf(f).Elem())
		}
		if exercise(t, f, residents) {
			accepted++
		}
	}
	if accepted < 400 || accepted > 3600 {
		t.Errorf("%d of 4000 were accepted, so one side has hardly been tried", accepted)
	}
}

func spoil(rng *rand.Rand, v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		spoil(rng, v.Field(rng.IntN(v.NumField())))
	case reflect.Pointer:
		if !v.IsNil() {
			spoil(rng, v.Elem())
		}
	case reflect.Slice:
		if v.Len() == 0 {
			return
		}
		switch at := rng.IntN(v.Len()); rng.IntN(8) {
		case 0:
			v.SetLen(at)
		case 1:
			v.Set(reflect.Append(v, v.Index(at)))
		default:
			spoil(rng, v.Index(at))
		}
	case reflect.Int32, reflect.Int64:
		values := []int64{-1, 0, 1, 2, 63, 64, math.MaxInt32 - 2, math.MinInt32, math.MaxInt64, 1 << 50}
		v.SetInt(values[rng.IntN(len(values))])
	case reflect.String:
		values := []string{"", "pod", "memory", "20", "20-29", "1023", "1024", "0-4000000000", "-", "1,,2"}
		v.SetString(values[rng.IntN(len(values))])
	case reflect.Bool:
		v.SetBool(!v.Bool())
	}
}
