package ledger

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

type topology struct {
	content string
	awaited atomic.Bool
	overdue bool
}

func (t *topology) Awaited() bool                  { return t.awaited.Load() }
func (t *topology) Overdue() bool                  { return t.overdue }
func (t *topology) GiveUp() *topology              { return &topology{content: t.content, overdue: true} }
func (t *topology) Repeats(earlier *topology) bool { return t.content == earlier.content }

var start = time.Unix(1000, 0)

func facts(version string) Facts[string] {
	return Facts[string]{Compiled: &version, Version: version, HasZones: true, HidesPods: true}
}

// recorder is a ledger that remembers its calls of onChange.
type recorder struct {
	*Ledger[string, *topology]
	changed []string
}

func newRecorder() *recorder {
	r := &recorder{}
	r.Ledger = New[string, *topology](func(node string) { r.changed = append(r.changed, node) })
	return r
}

// expect checks what counts for node n, and which nodes have changed since the last check.
func (r *recorder) expect(t *testing.T, wantFacts *string, wantTopology *topology, wantChanged ...string) {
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
	r, f, fallback := newRecorder(), facts("1"), &topology{}
	r.SetTopology("n", fallback, nil)
	r.SetFacts("n", f, nil)
	r.expect(t, nil, fallback, "n")

	r.SetLease("n", start, time.Minute)
	r.expect(t, f.Compiled, fallback, "n")

	r.SetLease("n", start.Add(30*time.Second), time.Minute)
	r.SetFacts("n", facts("1"), nil)
	r.Advance(start.Add(89 * time.Second))
	r.expect(t, f.Compiled, fallback)
	if !r.HidesPods() {
		t.Error("live facts with a static pod hide no pods")
	}

	r.Advance(start.Add(90 * time.Second))
	r.expect(t, nil, fallback, "n")
	if got := r.Status("n"); got.Facts != Stale || got.Topology != Live || r.HidesPods() {
		t.Errorf("after the lapse: %+v, HidesPods %t", got, r.HidesPods())
	}

	r.SetLease("n", start.Add(time.Hour), time.Minute)
	r.expect(t, f.Compiled, fallback, "n")

	r.SetLease("n", start.Add(time.Hour), 0)
	r.expect(t, nil, fallback, "n")
}

func TestMalformedReportsReplaceGoodOnesOfTheirNodeAlone(t *testing.T) {
	r, broken := newRecorder(), errors.New("broken")
	for _, node := range []string{"n", "other"} {
		r.SetLease(node, start, time.Minute)
		r.SetFacts(node, facts("1"), nil)
		r.SetTopology(node, &topology{}, nil)
	}
	r.changed = nil
	r.SetFacts("n", Facts[string]{Version: "2"}, broken)
	r.SetTopology("n", nil, broken)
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

func TestAnExporterIsAwaitedOnlySoLong(t *testing.T) {
	r, first := newRecorder(), &topology{content: "first"}
	r.SetTopology("n", first, nil)
	r.SetTopology("n", &topology{content: "first"}, nil)
	r.Advance(start)
	r.Advance(start.Add(time.Hour))
	r.expect(t, nil, first, "n")

	first.awaited.Store(true)
	since := start.Add(2 * time.Hour)
	r.Advance(since)
	r.Advance(since.Add(Patience - time.Second))
	r.expect(t, nil, first)

	second := &topology{content: "second"}
	second.awaited.Store(true)
	r.SetTopology("n", second, nil)
	r.Advance(since.Add(Patience))
	r.expect(t, nil, second, "n")

	r.Advance(since.Add(2 * Patience))
	if _, got := r.Get("n"); !got.overdue || r.Status("n").Topology != Stale || len(r.changed) != 1 {
		t.Errorf("the wait has not ended: %+v, changed %v", r.Status("n"), r.changed)
	}
}

func TestGetDoesNotAllocate(t *testing.T) {
	r := newRecorder()
	node := fmt.Sprint("node-", 1)
	r.SetTopology(node, &topology{}, nil)
	if allocations := testing.AllocsPerRun(100, func() { r.Get(node) }); allocations != 0 {
		t.Errorf("Get allocates %v times", allocations)
	}
}

func TestConcurrentUseLeavesNothingBehind(t *testing.T) {
	var l *Ledger[string, *topology]
	l = New[string, *topology](func(node string) { l.Status(node) })
	var users sync.WaitGroup
	for _, use := range []func(node string, round int){
		func(node string, round int) { l.SetFacts(node, facts(fmt.Sprint(round)), nil) },
		func(node string, round int) { l.SetTopology(node, &topology{content: fmt.Sprint(round)}, nil) },
		func(node string, round int) { l.SetLease(node, start, time.Duration(round%3)*time.Second) },
		func(_ string, round int) { l.Advance(start.Add(time.Duration(round) * time.Second)) },
		func(string, int) { l.Census() },
		func(node string, _ int) {
			if _, found := l.Get(node); found != nil && l.AnyZones() {
				found.awaited.Store(true)
			}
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
		l.SetTopology(fmt.Sprint(node), nil, nil)
	}
	l.Advance(start.Add(time.Hour))
	if len(l.nodes) != 0 || l.zoned.Load() != 0 || l.hiding.Load() != 0 {
		t.Errorf("left with %d nodes, %d zoned, %d hiding", len(l.nodes), l.zoned.Load(), l.hiding.Load())
	}
	for node := range l.visible.Range {
		t.Errorf("node %v is still visible", node)
	}
}
