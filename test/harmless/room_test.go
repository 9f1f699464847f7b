package main

import "testing"

func exclusive(name string, priority int32, zone int, cpus milliCPU) resident {
	pod := shared(name, priority, cpus)
	pod.pinned[zone] = cpus * cpu
	return pod
}

func shared(name string, priority int32, cpus milliCPU) resident {
	return resident{workload: name, priority: priority, requested: cpus * cpu, granted: cpus * cpu}
}

func TestEvictionsCalledFor(t *testing.T) {
	for name, test := range map[string]struct {
		residents []resident
		cpus      milliCPU
		want      int
	}{
		"none if a zone has room": {
			residents: []resident{exclusive("a", 1, 0, 2)}, cpus: 6, want: 0,
		},
		"only the pods of the one zone that is large enough": {
			residents: []resident{exclusive("a", 1, 0, 2), exclusive("b", 2, 1, 1), exclusive("c", 3, 1, 1)}, cpus: 7, want: 1,
		},
		"those of the zone with more victims if either will do": {
			residents: []resident{exclusive("a", 1, 0, 4), exclusive("b", 2, 1, 1), exclusive("c", 3, 1, 1)}, cpus: 6, want: 2,
		},
		"no pod that can be spared": {
			residents: []resident{exclusive("a", 1, 0, 1), exclusive("b", 2, 0, 1), exclusive("c", 3, 0, 1)}, cpus: 7, want: 2,
		},
		"also a shared pod if the node as a whole is short": {
			residents: []resident{exclusive("a", 1, 0, 2), shared("b", 2, 8)}, cpus: 8, want: 2,
		},
		"none if an equal pod holds the zone": {
			residents: []resident{exclusive("a", topPriority, 0, 1), exclusive("b", 1, 0, 1)}, cpus: 8, want: 0,
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := room{uneven, test.residents}.evictionsCalledFor(demand{cpu: test.cpus * cpu, exclusive: true}, topPriority)
			if got != test.want {
				t.Errorf("got %d evictions, want %d", got, test.want)
			}
		})
	}
}
