package rollout

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"

	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/test/objects"
)

// naive plays a controller one pod at a time, as eagerly as it likes, under a quota of two resources.
type naive struct {
	kind                                    workload.Kind
	recreate                                bool
	replicas, surge, unavailable, partition int
	hard, used, oldSize, newSize            [2]int
	old, fresh                              int
}

func (n *naive) create() bool {
	for i, size := range n.newSize {
		if n.used[i]+size > n.hard[i] {
			return false
		}
	}
	for i, size := range n.newSize {
		n.used[i] += size
	}
	n.fresh++
	return true
}

func (n *naive) delete() {
	for i, size := range n.oldSize {
		n.used[i] -= size
	}
	n.old--
}

// step does one thing, and reports whether there was anything that could be done.
func (n *naive) step() bool {
	pods := n.old + n.fresh
	switch {
	case n.recreate && n.old > 0:
	case n.kind == workload.Deployment || n.surge > 0:
		if n.fresh < n.replicas && pods < n.replicas+n.surge && n.create() {
			return true
		}
		if n.old == 0 || pods <= n.replicas-n.unavailable {
			return false
		}
	case pods < n.replicas:
		return n.create()
	default:
		for range min(n.unavailable, n.old-n.partition) {
			n.delete()
		}
		return n.old+n.fresh < pods
	}
	n.delete()
	return true
}

func (n naive) finish() (finished bool, lost, updated int) {
	for n.step() {
	}
	return n.fresh == n.replicas-n.partition, max(0, n.replicas-n.old-n.fresh), n.fresh
}

func (n naive) workload(size [2]int, image string) *workload.Workload {
	spec := objects.Spec(objects.Guaranteed(fmt.Sprintf("cpu=%d memory=%dGi", size[0], size[1])))
	spec.Containers[0].Image = image
	surge, down := fmt.Sprint(n.surge), fmt.Sprint(n.unavailable)
	switch {
	case n.recreate:
		return deployment(int32(n.replicas), spec, "recreate", "")
	case n.kind == workload.Deployment:
		return deployment(int32(n.replicas), spec, surge, down)
	case n.kind == workload.DaemonSet:
		return daemonSet(spec, surge, down)
	}
	return statefulSet(int32(n.replicas), spec, unavailable(down), partition(int32(n.partition)))
}

func randomNaive(r *rand.Rand) naive {
	n := naive{kind: []workload.Kind{workload.Deployment, workload.StatefulSet, workload.DaemonSet}[r.IntN(3)], replicas: 1 + r.IntN(9), unavailable: 1 + r.IntN(4)}
	switch {
	case n.kind == workload.StatefulSet:
		n.partition = r.IntN(2) * r.IntN(n.replicas)
	case n.kind == workload.Deployment && r.IntN(4) == 0:
		n.recreate = true
	case r.IntN(2) == 0:
		n.surge, n.unavailable = 1+r.IntN(4), 0
	case n.kind == workload.Deployment:
		n.surge = r.IntN(4)
	}
	n.old = n.replicas
	for i := range n.hard {
		n.oldSize[i], n.newSize[i] = 1+r.IntN(4), 1+r.IntN(4)
		n.used[i] = n.replicas * n.oldSize[i]
		n.hard[i] = max(0, n.used[i]-3+r.IntN(4+3*n.replicas))
	}
	return n
}

func TestForecastMatchesNaiveSimulation(t *testing.T) {
	outcomes := map[Outcome]int{}
	for seed := range uint64(2000) {
		n := randomNaive(rand.New(rand.NewPCG(seed, 0)))
		before := n.workload(n.oldSize, "app:1")
		w := new(world).run(before, 0, n.replicas).nodes(n.replicas).
			limit(fmt.Sprint("limits.cpu=", n.hard[0])).limit(fmt.Sprintf("requests.memory=%dGi", n.hard[1]))
		after := n.workload(n.newSize, "app:2")
		f := Change(before, after, w.State)
		rand.New(rand.NewPCG(seed, 1)).Shuffle(len(w.Pods), reflect.Swapper(w.Pods))
		if shuffled := Change(before, after, w.State); shuffled.String() != f.String() {
			t.Fatalf("seed %d: the order of the pods changes %q to %q", seed, f, shuffled)
		}
		outcomes[f.Outcome]++

		finished, lost, updated := n.finish()
		if finished != (f.Outcome == Finishes) || !finished && int64(updated) != f.Updated ||
			int64(lost) != f.Lost && (!f.AtMost || lost < 1 || int64(lost) > f.Lost) {
			t.Fatalf("seed %d: %+v finishes: %t, with %d updated and %d lost; forecast: %v", seed, n, finished, updated, lost, f)
		}

		raised, short := n, []int{}
		for _, s := range f.Shortages {
			i, unit := 0, int64(1)
			if s.Resource != "limits.cpu" {
				i, unit = 1, 1<<30
			}
			raised.hard[i], short = int(s.Least.Value()/unit), append(short, i)
		}
		if finished, _, _ := raised.finish(); !finished {
			t.Fatalf("seed %d: %+v does not finish with the quota asked for: %v", seed, n, f)
		}
		for _, i := range short {
			less := raised
			less.hard[i]--
			if finished, _, _ := less.finish(); finished {
				t.Fatalf("seed %d: %+v finishes with less than the least quota: %v", seed, n, f)
			}
		}
	}
	for _, outcome := range []Outcome{Finishes, Stalls, Loses} {
		if outcomes[outcome] < 100 {
			t.Errorf("the cases are lopsided: %v", outcomes)
		}
	}
}
