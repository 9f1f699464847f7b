package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"headroom.internal/headroom/test/cluster/programs"
)

// play downloads two modules, and then does 600 steps that were each planned at 2 seconds of one of 2 cores.
func play(terminal bool, eachStep time.Duration) string {
	var out strings.Builder
	now := time.Unix(0, 0)
	p := &progress{out: &out, terminal: terminal, cores: 2, now: func() time.Time { return now }}
	for range 2 {
		p.downloading()
		p.show()
	}
	p.begin(1200 * time.Second)
	for range 600 {
		p.working("Compiling", 2*time.Second)
		p.show()
		now = now.Add(eachStep)
	}
	p.end(true)
	p.show()
	return out.String()
}

func TestLogGetsAFewLinesAndAnEstimateThatLearnsThePace(t *testing.T) {
	log := play(false, 3*time.Second)
	lines := strings.Split(strings.TrimSuffix(log, "\n"), "\n")
	if len(lines) != 12 || strings.ContainsAny(log, "\r\x1b") {
		t.Fatalf("want 12 plain lines:\n%s", log)
	}
	for i, want := range map[int]string{
		0:  "Downloading Go modules...",
		1:  "Compiling: 0% done, about 10 minutes left",
		6:  "Compiling: 50% done, about 13 minutes left", // 15 in truth
		10: "Compiling: 90% done, about 3 minutes left",
		11: "Built in 30m0s.",
	} {
		if lines[i] != want {
			t.Errorf("line %d is %q, want %q", i, lines[i], want)
		}
	}
}

func TestTerminalGetsOneLine(t *testing.T) {
	screen := play(true, time.Second)
	if strings.Count(screen, "\n") != 1 || !strings.HasSuffix(screen, clearLine+"Built in 10m0s.\n") {
		t.Errorf("want one line that ends as the time taken: %q", screen)
	}
	for _, want := range []string{"Downloading Go modules: 2 so far", "Compiling: 50% done, about 5 minutes left"} {
		if !strings.Contains(screen, clearLine+want+clearLine) {
			t.Errorf("it never said %q", want)
		}
	}
}

func TestWarmBuildIsSilent(t *testing.T) {
	for _, terminal := range []bool{false, true} {
		var out strings.Builder
		p := &progress{out: &out, terminal: terminal, cores: 2, now: time.Now}
		p.show()
		p.begin(0)
		p.working("Linking", 0)
		p.show()
		p.end(true)
		if out.Len() > 0 {
			t.Errorf("it said %q", out.String())
		}
	}
}

func TestPlanHasOnlyWhatIsStaleOrMissing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(programs.DirVariable, dir)
	for _, built := range []programs.Program{programs.APIServer, programs.Kubectl} {
		if err := os.WriteFile(filepath.Join(dir, string(built)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	got, err := readPlan("cached\tcached\tfalse\t/\t\t\n"+
		"changed\tchanged\ttrue\t/\t\tcached\n"+
		programs.APIServer.Package()+"\tmain\ttrue\t/\t\tcached changed\n"+
		programs.Kubectl.Package()+"\tmain\ttrue\t/\t\tcached\n"+
		programs.Etcd.Package()+"\tmain\ttrue\t/\t\tcached\n", programs.All)
	if err != nil {
		t.Fatal(err)
	}
	compiles, links := slices.Sorted(maps.Keys(got.compiles)), slices.Sorted(maps.Keys(got.links))
	if !slices.Equal(compiles, []string{"changed"}) || !slices.Equal(links, []programs.Program{programs.APIServer, programs.Etcd}) {
		t.Errorf("it compiles %v and links %v", compiles, links)
	}
}

func TestFailureQuotesTheCompiler(t *testing.T) {
	err := follow(exec.Command("sh", "-c", "echo progress >&2; echo 'a.go:1: broken' >&2; exit 1"), func(line string) bool { return line == "progress" })
	if err == nil || !strings.HasSuffix(err.Error(), "exit status 1\na.go:1: broken\n") {
		t.Errorf("got %v", err)
	}
}

// A module among its imports would have to be downloaded and compiled before any progress could show.
func TestItNeedsNoOtherModule(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}}{{end}}{{end}}", ".").Output()
	if err != nil || strings.TrimSpace(string(out)) != "" {
		t.Errorf("it imports %s (%v)", out, err)
	}
}
