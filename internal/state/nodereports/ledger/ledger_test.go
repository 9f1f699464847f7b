package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"
)

func topology(content string) Topology[string] { return Topology[string]{Compiled: &content} }

var start = time.Unix(1000, 0)

func facts(version string) Facts[string] {
	return Facts[string]{Compiled: &version, Version: version, HasZones: true}
}

// recorder is a ledger that remembers its calls of onChange.
type recorder struct {
	*Ledger[string, string]
	changed []string
}

func newRecorder() *recorder {
	r := &recorder{}
	r.Ledger = New[string, string](func(node string) { r.changed = append(r.changed, node) })
	return r
}

// expect checks what counts for node n, and which nodes have changed since the last check.
func (r *recorder) expect(t *testing.T, wantFacts, wantTopology *string, wantChanged ...string) {
	t.Helper()
	if gotFacts, gotTopology := r.Get("n"); gotFacts != wantFacts || gotTopology != wantTopology {
		t.Errorf("Get = %v, %v; want %v, %v", gotFacts, gotTopology, wantFacts, wantTopology)
	}
	if !slices.Equal(r.changed, wantChanged) {
		t.Errorf("changed %v, want %v", r.changed, wantChanged)
	}
	r.changed = nil
}

func TestFactsCountOnlyWhileTheirLeaseLives(t *testing.T) {
	r, f, fallback := newRecorder(), facts("1"), topology("")
	r.SetTopology("n", fallback, nil)
	r.SetFacts("n", f, nil)
	r.expect(t, nil, fallback.Compiled, "n")

	r.SetLease("n", start, time.Minute)
	r.expect(t, f.Compiled, fallback.Compiled, "n")

	r.SetLease("n", start.Add(30*time.Second), time.Minute)
	r.SetFacts("n", facts("1"), nil)
	r.Advance(start.Add(89 * time.Second))
	r.expect(t, f.Compiled, fallback.Compiled)

	r.Advance(start.Add(90 * time.Second))
	r.expect(t, nil, fallback.Compiled, "n")
	if got := r.Status("n"); got.Facts != Stale || got.Topology != Live {
		t.Errorf("after the lapse: %+v", got)
	}

	r.SetLease("n", start.Add(time.Hour), time.Minute)
	r.expect(t, f.Compiled, fallback.Compiled, "n")

	r.SetLease("n", start.Add(time.Hour), 0)
	r.expect(t, nil, fallback.Compiled, "n")
}

func TestMalformedReportsReplaceGoodOnesOfTheirNodeAlone(t *testing.T) {
	r, broken := newRecorder(), errors.New("broken")
	for _, node := range []string{"n", "other"} {
		r.SetLease(node, start, time.Minute)
		r.SetFacts(node, facts("1"), nil)
		r.SetTopology(node, topology(""), nil)
	}
	r.changed = nil
	r.SetFacts("n", Facts[string]{Version: "2"}, broken)
	r.SetTopology("n", Topology[string]{}, broken)
	r.expect(t, nil, nil, "n", "n")

	byFacts, byTopology := r.Census()
	for _, census := range []map[State]int{byFacts, byTopology} {
		if census[Live] != 1 || census[Malformed] != 1 {
			t.Errorf("census = %v, want one live and one malformed", census)
		}
	}
	if got := r.Status("n"); !errors.Is(got.FactsError, broken) || !errors.Is(got.TopologyError, broken) {
		t.Errorf("the status lacks the cause: %+v", got)
	}
}

func TestGetDoesNotAllocate(t *testing.T) {
	r := newRecorder()
	node := fmt.Sprint("node-", 1)
	r.SetTopology(node, topology(""), nil)
	if allocations := testing.AllocsPerRun(100, func() { r.Get(node) }); allocations != 0 {
		t.Errorf("Get allocates %v times", allocations)
	}
}

func TestConcurrentUseLeavesNothingBehind(t *testing.T) {
	var l *Ledger[string, string]
	l = New[string, string](func(node string) { l.Status(node) })
	var users sync.WaitGroup
	for _, use := range []func(node string, round int){
		func(node string, round int) { l.SetFacts(node, facts(fmt.Sprint(round)), nil) },
		func(node string, round int) { l.SetTopology(node, topology(fmt.Sprint(round)), nil) },
		func(node string, round int) { l.SetLease(node, start, time.Duration(round%3)*time.Second) },
		func(_ string, round int) { l.Advance(start.Add(time.Duration(round) * time.Second)) },
		func(string, int) { l.Census() },
		func(node string, _ int) {
			l.Get(node)
			l.AnyZones()
		},
	} {
		users.Go(func() {
			for round := range 2000 {
				use(fmt.Sprint(round%7), round)
			}
		})
	}
	users.Wait()

	for node := range 7 {
		l.SetFacts(fmt.Sprint(node), Facts[string]{}, nil)
		l.SetTopology(fmt.Sprint(node), Topology[string]{}, nil)
	}
	l.Advance(start.Add(time.Hour))
	if len(l.nodes) != 0 || l.zoned.Load() != 0 {
		t.Errorf("left with %d nodes, %d zoned", len(l.nodes), l.zoned.Load())
	}
	for node := range l.visible.Range {
		t.Errorf("node %v is still visible", node)
	}
}
