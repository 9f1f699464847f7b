package main

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/objects"
)

// Stock keeps small running and has big rejected. Only zone 0 can hold big, and small is in it.
func TestWhatIsDueWhenOnlyHeadroomCanClearAZone(t *testing.T) {
	small := workload{name: "small", kind: surging, replicas: 1, cpu: 2 * cpu, guaranteed: true, priority: 1}
	big := workload{name: "big", kind: barePod, replicas: 1, cpu: 8 * cpu, guaranteed: true, priority: topPriority, preempts: true}
	d := dueFor(
		&step{action: create{workload: big}, running: map[string]int{"small": 1}, rejected: []string{"big"}},
		&snapshot{room: room{uneven, []resident{exclusive("small", 1, 0, 2)}}},
	)
	smallStays, smallMoves := exclusive("small", 1, 0, 2), exclusive("small", 1, 1, 2)
	bigRuns, otherZoneFull := exclusive("big", topPriority, 0, 8), exclusive("other", 2, 1, 5)

	for name, test := range map[string]struct {
		residents []resident
		victims   []string
		wantHarm  bool
	}{
		"the victim comes back in the other zone": {[]resident{bigRuns, smallMoves}, []string{"small"}, false},
		"the victim has no room to come back":     {[]resident{bigRuns, otherZoneFull}, []string{"small"}, false},
		"the victim is held though it has room":   {[]resident{bigRuns}, []string{"small"}, true},
		"the victim is evicted twice":             {[]resident{bigRuns, smallMoves}, []string{"small", "small"}, true},
		"the preemptor does not run":              {[]resident{smallStays}, nil, true},
	} {
		t.Run(name, func(t *testing.T) {
			now := &snapshot{room: room{uneven, test.residents}, victims: test.victims}
			for _, pod := range test.residents {
				now.pods = append(now.pods, &v1.Pod{
					ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{objects.AppLabel: pod.workload, revisionLabel: "0"}},
					Status:     v1.PodStatus{Phase: v1.PodRunning},
				})
			}
			evictions, missing := d.excessEvictions(now), d.missingPods(now, map[string]workload{"small": small, "big": big})
			if harm := evictions != nil || missing != nil; harm != test.wantHarm {
				t.Errorf("evictions: %v; missing pods: %v; want a harm: %t", evictions, missing, test.wantHarm)
			}
		})
	}
}
