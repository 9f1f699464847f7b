package numa

import (
	"slices"
	"testing"

	"k8s.io/utils/cpuset"
)

func FuzzCPUListsReadAsUpstreamsDo(f *testing.F) {
	for _, seed := range []string{"", "0,4-5", "1023", "1024", "3-1", "1,1", "1,,2", "1-2-3", "0-4000000000"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, list string) {
		set, err := parseCPUs(list)
		if err != nil {
			return
		}
		var got []int
		for cpu := range set.cpus() {
			got = append(got, int(cpu))
		}
		want, err := cpuset.Parse(list)
		if err != nil || !slices.Equal(got, want.List()) {
			t.Fatalf("%q gives %v; upstream gives %v, %v", list, got, want, err)
		}
		if again, err := parseCPUs(want.String()); err != nil || again != set {
			t.Errorf("%q does not read as its usual form %q: %v", list, want, err)
		}
	})
}
