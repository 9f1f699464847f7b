package nodereports

import (
	"fmt"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
	"headroom.internal/headroom/test/objects"
)

// exported is a Store with one node of two zones, each of 7 CPUs, and a clock that the test moves.
type exported struct {
	*Store
	t       *testing.T
	now     time.Time
	pods    []*v1.Pod
	changes int
}

func newExported(t *testing.T) *exported {
	e := &exported{t: t, now: time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)}
	var err error
	e.Store, err = New(&rest.Config{Host: "https://api.invalid"}, Options{
		OnChange: func(string) { e.changes++ },
		PodsOn:   func(string) []*v1.Pod { return e.pods },
	})
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// write publishes the CPUs that are free in each zone, a minute after anything else happened.
func (e *exported) write(free0, free1 int) {
	e.pass(time.Minute)
	const zone = `{"name":"node-%d","type":"Node","resources":[{"name":"cpu","capacity":"8","allocatable":"7","available":"%d"}]}`
	e.topologies.set("n", decoded[topology](e.t, fmt.Sprintf(`{
		"metadata":{"name":"n","managedFields":[{"time":%q,"fieldsV1":{"f:zones":{}}}]},
		"attributes":[{"name":"topologyManagerPolicy","value":"single-numa-node"}],"zones":[`+zone+`,`+zone+`]}`,
		e.now.Format(time.RFC3339), 0, free0, 1, free1)).content, e.now)
	e.pass(time.Second)
}

func (e *exported) pod(name string, cpus int) *v1.Pod {
	pod := objects.Pod(name, objects.Spec(objects.Guaranteed(fmt.Sprint("cpu=", cpus))))
	pod.UID, pod.CreationTimestamp.Time, pod.Status.StartTime = types.UID(name), e.now, &metav1.Time{Time: e.now}
	return pod
}

func (e *exported) run(pods ...*v1.Pod) {
	e.pods = pods
	e.PodsChanged("n")
	e.pass(0)
}

func (e *exported) pass(d time.Duration) {
	e.now = e.now.Add(d)
	e.topologies.advance(e.now)
}

func (e *exported) expect(cpus int, want numa.Outcome, state ledger.State) {
	e.t.Helper()
	got := e.Get("n").Topology.With(e.pods).Admit(numa.NewPod(e.pod("new", cpus)))
	if got.Outcome != want || e.Status("n").Topology != state {
		e.t.Errorf("%d CPUs are %s by a %s topology, want %s by a %s one", cpus, got.Outcome, e.Status("n").Topology, want, state)
	}
}

// unsafeBurst leaves room for 4 CPUs, unless the kubelet takes both small pods first.
func (e *exported) unsafeBurst() []*v1.Pod {
	return []*v1.Pod{e.pod("x", 3), e.pod("y", 3), e.pod("z", 4)}
}

func TestAPodThatLeavesIsCreditedThoughNobodyAskedWhileItRan(t *testing.T) {
	e := newExported(t)
	big, middle, low := e.pod("big", 4), e.pod("middle", 5), e.pod("low", 3)
	e.run(big, middle, low)
	e.write(0, 2)
	e.run(big, low)
	e.expect(7, numa.Admitted, ledger.Live)
	e.run(big, middle)
	e.expect(5, numa.Refused, ledger.Live)
}

func TestAnExporterIsAwaitedOnlySoLong(t *testing.T) {
	e := newExported(t)
	e.write(7, 7)
	e.run(e.unsafeBurst()...)
	e.pass(patience - time.Second)
	e.expect(4, numa.Wait, ledger.Live)
	changes := e.changes
	e.pass(time.Second)
	e.expect(4, numa.Admitted, ledger.Stale)
	if e.changes != changes+1 {
		t.Error("the end of the wait was not announced")
	}

	t.Log("Once the report is current, it is awaited again.")
	e.run()
	e.run(e.unsafeBurst()...)
	e.expect(4, numa.Wait, ledger.Live)
}

func TestAnExporterThatMissesADepartureIsStillAwaitedAfterAnArrival(t *testing.T) {
	e := newExported(t)
	e.run(e.pod("gone", 1))
	e.write(6, 7)
	e.run()
	e.pass(10 * patience)
	e.run(e.unsafeBurst()...)
	e.expect(4, numa.Wait, ledger.Live)
	e.pass(patience)
	e.expect(4, numa.Admitted, ledger.Stale)
}

func TestTheSameAmountsAreNewsOnlyAfterPodsHaveMoved(t *testing.T) {
	e := newExported(t)
	e.write(7, 7)
	first := e.Get("n").Topology
	if e.write(7, 7); e.Get("n").Topology != first || e.changes != 1 {
		t.Errorf("a write on a quiet node is news: %d changes", e.changes)
	}
	e.run(e.pod("a", 1))
	e.run()
	if e.write(7, 7); e.Get("n").Topology == first {
		t.Error("a later write is no news, though it may settle what became of a pod")
	}
}
