//go:build unix && !race

package numa

import "testing"

// A refusal allocates its list. The race detector is left out because it makes sync.Pool drop what it is given.
func TestAnAdmissionDoesNotAllocate(t *testing.T) {
	for _, s := range scenes {
		view, pod := s.set(t, 2)
		if allocations := testing.AllocsPerRun(200, func() { view.Admit(pod) }); s.want == "admitted" && allocations > 0 {
			t.Errorf("%s: %v allocations", s.name, allocations)
		}
	}
}
