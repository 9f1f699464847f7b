package lessons

import (
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const wait = 30 * time.Second

var (
	misaligned = Rejection{Reason: "TopologyAffinityError", Message: "Resources cannot be allocated with Topology locality"}
	outOfCPU   = Rejection{Reason: "OutOfcpu", Message: "Node didn't have enough resource: cpu, requested: 6000, used: 12000, capacity: 16000"}
)

func unexpected(cause string) Rejection {
	return Rejection{Reason: "UnexpectedAdmissionError", Message: "Allocate failed due to " + cause + ", which is unexpected"}
}

func resourcesOf(list string) v1.ResourceList {
	resources := v1.ResourceList{}
	for _, item := range strings.Fields(list) {
		name, amount, _ := strings.Cut(item, "=")
		resources[v1.ResourceName(name)] = resource.MustParse(amount)
	}
	return resources
}

// pod is Guaranteed. Its id is "namespace/name".
func pod(id, requests string) *v1.Pod {
	namespace, name, _ := strings.Cut(id, "/")
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(id)},
		Spec: v1.PodSpec{NodeName: "n1", Containers: []v1.Container{
			{Name: name, Image: name, Resources: v1.ResourceRequirements{Requests: resourcesOf(requests)}}}},
		Status: v1.PodStatus{QOSClass: v1.PodQOSGuaranteed},
	}
}

// fixture is one node and its book, on a clock that the test moves.
type fixture struct {
	Book
	t    testing.TB
	now  time.Time
	node *v1.Node
	Pods
	wakes int
}

func newFixture(t testing.TB) *fixture {
	return &fixture{t: t, now: time.Unix(1e9, 0), node: &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Status: v1.NodeStatus{Allocatable: resourcesOf("cpu=16 memory=32Gi example.com/nic=4")}}}
}

func (f *fixture) others(p *v1.Pod) Pods {
	return slices.DeleteFunc(slices.Clone(f.Pods), func(other *v1.Pod) bool { return other == p })
}

func (f *fixture) bind(p *v1.Pod) *v1.Pod {
	f.Place(NewPod(p), f, f.now)
	f.Pods = append(f.Pods, p)
	return p
}

func (f *fixture) start(p *v1.Pod) *v1.Pod {
	p.Status.StartTime, p.Status.ContainerStatuses = new(metav1.NewTime(f.now)), []v1.ContainerStatus{{}}
	f.PodStarted(NewPod(p), f.others(p))
	return p
}

func (f *fixture) run(p *v1.Pod) *v1.Pod { return f.start(f.bind(p)) }

func (f *fixture) remove(p *v1.Pod) {
	f.Pods = f.others(p)
	if p.Status.StartTime != nil {
		f.PodLeft(p, f.now)
	}
}

func (f *fixture) reject(p *v1.Pod, r Rejection) {
	f.remove(p)
	r.At = f.now
	f.Learn(NewPod(p), r, Scene{Node: f.node, Residents: f.Pods}, Backoff{wait, 4 * wait})
	f.Dismiss(p.UID)
}

func (f *fixture) pass(d time.Duration) {
	f.now = f.now.Add(d)
	if f.Sweep(f.now) {
		f.wakes++
	}
}

func (f *fixture) expect(held bool, why string, pods ...*v1.Pod) {
	f.t.Helper()
	for _, p := range pods {
		if _, got := f.Check(NewPod(p), f, f.now); got != held {
			f.t.Errorf("%s: %s is held: %v, want %v", why, p.UID, got, held)
		}
	}
}
