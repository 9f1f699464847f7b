package simulate

import (
	"context"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/test/apistub"
)

// anyPod lets every pod be moved, at the cost of its priority.
type anyPod struct{}

func (anyPod) Cost(pod *v1.Pod) (Cost, bool) {
	return Cost{Priority: int64(ptr.Deref(pod.Spec.Priority, 0))}, true
}
func (anyPod) Allow(context.Context, []*v1.Pod) bool { return true }
func (anyPod) Leaves(*v1.Pod) bool                   { return false }

// scattered fills nodes with pods in a random way, and then takes some away again.
func scattered(t testing.TB, random *rand.Rand, nodes int) *Simulator {
	var c Cluster
	for i := range nodes {
		c.Nodes = append(c.Nodes, zonedNode(t, fmt.Sprint("n", i)))
	}
	s := start(t, c)
	for _, n := range s.nodes {
		for i := range 7 {
			cpus, priority := 1+random.IntN(4), random.Int32N(2)
			pod := asking(fmt.Sprint(n.Node().Name, "-", i), fmt.Sprintf("cpu=%d %s=%d", cpus, nic, random.IntN(6)/5))
			apistub.Own(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("set-", cpus, "-", priority)}}, pod)
			pod.Spec.NodeName, pod.Spec.Priority = n.Node().Name, &priority
			s.Place(t.Context(), pod)
		}
		for _, pod := range n.pods() {
			if random.IntN(4) == 0 {
				s.Remove(t.Context(), pod)
			}
		}
	}
	return s
}

// everySet rehearses all sets of pods, with none of the search's short cuts.
func everySet(ctx context.Context, s *Simulator, held *v1.Pod) (best *Plan) {
	search := &search{Simulator: s, held: held}
	for _, n := range s.nodes {
		pods := n.pods()
		for chosen := uint(1); chosen < 1<<len(pods); chosen++ {
			var set []*mover
			for rest := chosen; rest != 0; rest &= rest - 1 {
				pod := pods[bits.TrailingZeros(rest)]
				cost, _ := anyPod{}.Cost(pod)
				set = append(set, newMover(n, pod, cost))
			}
			if best != nil && (len(set) > len(best.Moves) || len(set) == len(best.Moves) && costOf(set).compare(best.cost) >= 0) {
				continue
			}
			if search.fitsWithout(ctx, n, set) {
				if plan := search.rehearse(ctx, n, set); plan != nil {
					best = plan
				}
			}
		}
	}
	return best
}

func TestTheMovesAreTheFewestAndCheapestOfAll(t *testing.T) {
	ctx, byLength := t.Context(), map[int]int{}
	describe := func(p *Plan) string {
		if p == nil {
			return "no plan"
		}
		return fmt.Sprintf("%d moves of priority %d and size %.3f", len(p.Moves), p.cost.Priority, p.cost.size)
	}
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		s, held := scattered(t, random, 1+random.IntN(3)), asking("held", fmt.Sprintf("cpu=%d %s=%d", 5+random.IntN(3), nic, random.IntN(2)))
		before := fmt.Sprint(s.Survey(ctx, held))
		if len(s.Survey(ctx, held).Open) > 0 {
			continue
		}
		got := s.MakeRoom(ctx, held, s.Closest(ctx, held), anyPod{})
		if want := everySet(ctx, s, held); describe(got) != describe(want) {
			t.Errorf("seed %d: got %s, want %s", seed, describe(got), describe(want))
		}
		if after := fmt.Sprint(s.Survey(ctx, held)); after != before || s.Err() != nil {
			t.Errorf("seed %d: the search left %s in place of %s, and the error %v", seed, after, before, s.Err())
		}
		if got != nil {
			byLength[len(got.Moves)]++
		}
	}
	if byLength[1] < 5 || byLength[2] < 5 {
		t.Errorf("the cases prove little: the plans by length are %v", byLength)
	}
}

func TestATrialGivesBackDevicesOfDRA(t *testing.T) {
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")}}
	slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: resourcev1.ResourceSliceSpec{
		Driver: "gpu.example.com", NodeName: new("a"), Pool: resourcev1.ResourcePool{Name: "a", ResourceSliceCount: 1},
		Devices: []resourcev1.Device{{Name: "gpu-0"}, {Name: "gpu-1"}},
	}}
	s := start(t, Cluster{Nodes: []Node{plainNode("a", "cpu=20")}, Objects: []runtime.Object{class, slice}})
	for round := range 2 {
		s.Trial(func() {
			if got := fill(t, s, asking("train", "example.com/gpu=1"))["a"]; got != 2 {
				t.Errorf("in round %d, %d fit, want 2", round, got)
			}
		})
	}
}

// BenchmarkMakeRoom searches a cluster in which no zone is whole.
func BenchmarkMakeRoom(b *testing.B) {
	s, held := scattered(b, rand.New(rand.NewPCG(1, 0)), 1000), asking("held", "cpu=7")
	for s.Place(b.Context(), asking(fmt.Sprint("large-", s.judged), "cpu=7")) != "" {
	}
	for b.Loop() {
		if s.MakeRoom(b.Context(), held, s.Closest(b.Context(), held)[:100], anyPod{}) == nil {
			b.Fatal("found no plan")
		}
	}
}
