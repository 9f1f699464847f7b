//go:build unix && !race

package numa

import "testing"

// The race detector makes sync.Pool drop what it is given.
func TestAdmitDoesNotAllocate(t *testing.T) {
	for _, s := range scenes {
		view, pod := s.set(t, 2)
		allocations := testing.AllocsPerRun(200, func() {
			clear(view.recent.shapes[:])
			view.Admit(pod)
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", s.name, allocations)
		}
	}
}
