package oracle

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var mutate = flag.Bool("mutate", false, "build the oracle against each broken model, and expect it to disagree")

// mutations each break one rule of the model.
var mutations = []struct{ name, test, file, old, new string }{
	{"single-numa-node takes any width", "Decisions", "hints.go", "return a.masks()[:len(a.ids)]", "return a.masks()"},
	{"distances are ignored", "Decisions", "hints.go", "sum += int64(m.distances[from][to])", "sum += int64(0 * a.distances[from][to])"},
	{"best-effort aims at one zone", "Decisions", "hints.go", "target = max(target, narrowest)", "target = 1"},
	{"CPU width counts only allocatable CPUs", "Decisions", "cpu.go", "m.cpu.total.In(zones) >= need", "m.cpu.allocatable.In(zones) >= need"},
	{"siblings of reserved CPUs make whole cores", "Decisions", "cpu.go", " - int64(s.cpus.countIn(&m.cpu.siblings))", ""},
	{"an init container's CPUs tie nothing", "Decisions", "hints.go", "!zones.Covers(a.reusable.cpuZones)", "false"},
	{"whole cores do not come first", "Decisions", "cpupick.go", "p.needed >= p.cpu.threadsPerCore || !p.cpu.regular", "!p.cpu.regular"},
	{"memory has no groups", "Decisions", "memory.go", "s.group[z] != 0 && s.group[z] != zones", "s.group[z] != 0 && false"},
	{"one zone is checked against groups", "Decisions", "memory.go", "zones.Width() > 1 && !a.keepsGroups(zones)", "!a.keepsGroups(zones)"},
	{"the memory ledger is ignored", "Decisions", "facts.go", "facts.MemoryLedger != nil && n.staticMemory", "false"},
	{"device width counts only healthy devices", "Decisions", "devices.go", "total += int64(g.total)", "total += int64(g.healthy)"},
	{"the kubelet's pick of devices is known", "Decisions", "devices.go", "branch && least < n", "branch && least < 0"},
	{"sidecars give back what they take", "Decisions", "pod.go", "if role != Init {", "if role == App {"},
	{"a zone with only devices is idle", "LargeMachines", "zones.go", "withDevices[id] = true", "withDevices[id] = false"},
	{"a zone with only memory is idle", "LargeMachines", "zones.go", "n.staticMemory && m.Allocatable != 0", "false"},
	{"one order stands for all", "Orders", "orders.go", "!s.safeWith(someDoomed)", "someDoomed && false"},
	{"a pod that is doomed anyway blocks ours", "Orders", "orders.go", "!s.safeWith(someDoomed)", "!s.safeWith(someDoomed && false)"},
	{"departures come first", "Orders", "orders.go", "s.expectRelease(&w, &h, 0)", "s.release(&w.state, &h)"},
}

// TestMutations shows that the oracle can fail. Without -mutate it checks only that the mutations still apply.
func TestMutations(t *testing.T) {
	for _, m := range mutations {
		t.Run(m.name, func(t *testing.T) {
			file := must(filepath.Abs(filepath.Join("..", m.file)))
			source := string(must(os.ReadFile(file)))
			if n := strings.Count(source, m.old); n != 1 {
				t.Fatalf("%s has %q %d times", m.file, m.old, n)
			}
			if !*mutate {
				return
			}
			broken, overlay := filepath.Join(t.TempDir(), m.file), filepath.Join(t.TempDir(), "overlay.json")
			check(os.WriteFile(broken, []byte(strings.Replace(source, m.old, m.new, 1)), 0o600))
			check(os.WriteFile(overlay, []byte(asJSON(map[string]map[string]string{"Replace": {file: broken}})), 0o600))
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-vet=off", "-count=1", "-timeout=0", "-ldflags=-s -w", "-overlay", overlay,
				"-run", "^Test"+m.test+"$", ".", "-decisions=100000", "-large=100000", "-bursts=3000").CombinedOutput()
			found := regexp.MustCompile(`disagreement on \w+ \d+`).Find(output)
			if found == nil {
				t.Fatalf("the oracle did not object:\n%s", output)
			}
			t.Logf("%s", found)
		})
	}
}
