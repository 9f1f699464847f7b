package nodes

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

// sameReports says the same of every node.
type sameReports struct{ admission.Knowledge }

func (*sameReports) Run(context.Context)              {}
func (*sameReports) WaitForSync(context.Context) bool { return true }
func (*sameReports) AnyZones() bool                   { return false }
func (r *sameReports) Get(string) admission.Knowledge { return r.Knowledge }

// twoNodes is a State that watches nothing, with the nodes n1 and n2 of 4 CPUs each.
func twoNodes(t *testing.T) *State {
	t.Helper()
	sources := Sources{
		Pods:    cache.NewSharedIndexInformer(&cache.ListWatch{}, &v1.Pod{}, 0, cache.Indexers{}),
		Nodes:   cache.NewSharedIndexInformer(&cache.ListWatch{}, &v1.Node{}, 0, cache.Indexers{}),
		Reports: func(*State, func(string)) (Reports, error) { return &sameReports{}, nil },
	}
	for _, name := range []string{"n1", "n2"} {
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1.NodeStatus{Allocatable: objects.Resources("cpu=4 memory=8Gi pods=10")}}
		if err := sources.Nodes.GetIndexer().Add(node); err != nil {
			t.Fatal(err)
		}
	}
	s, err := New(sources)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *State) admits(pod *v1.Pod) bool {
	_, went := s.Claim(admission.NewPod(pod), admission.Policy{}, func(d admission.Decision, _ *admission.Node) bool { return !d.Holds() })
	return went
}

func podOn(name, node string) *v1.Pod {
	pod := objects.Pod(name, objects.Spec(objects.Burstable("cpu=3")))
	pod.UID, pod.Spec.NodeName = types.UID(name), node
	return pod
}

func TestAClaimEndsWithItsPod(t *testing.T) {
	unbound, bound := podOn("first", ""), podOn("first", "n1")
	for name, end := range map[string]func(*State){
		"the bind fails":                        func(c *State) { c.Release(bound.UID) },
		"bound, then deleted":                   func(c *State) { c.podChanged(unbound, bound); c.podChanged(bound, nil) },
		"bound and deleted during an outage":    func(c *State) { c.podChanged(unbound, nil) },
		"an earlier bind to another node stood": func(c *State) { c.podChanged(unbound, podOn("first", "n2")) },
	} {
		t.Run(name, func(t *testing.T) {
			c := twoNodes(t)
			if !c.admits(bound) || c.admits(podOn("second", "n1")) {
				t.Fatal("the node should take the first pod alone")
			}
			end(c)
			if !c.admits(podOn("second", "n1")) {
				t.Error("the first pod still takes room")
			}
		})
	}
}

func TestAClaimWhosePodNeverAppearsLapses(t *testing.T) {
	s := twoNodes(t)
	s.claims.lifetime = time.Second
	synctest.Test(t, func(t *testing.T) {
		once, twice := s.admits(podOn("first", "n1")), s.admits(podOn("first", "n1"))
		if !once || !twice || len(s.View("n1").Pods()) != 1 {
			t.Fatal("a pod that claims twice should count once, and not against itself")
		}
		time.Sleep(time.Second)
		synctest.Wait()
		if len(s.View("n1").Pods())+len(s.claims.byNode)+len(s.claims.nodeOf) > 0 {
			t.Error("the claim is still there")
		}
	})
}

func TestClaimsAreLockedByNode(t *testing.T) {
	s := twoNodes(t)
	var went atomic.Int32
	var burst sync.WaitGroup
	s.Claim(admission.NewPod(podOn("slow", "n1")), admission.Policy{}, func(admission.Decision, *admission.Node) bool {
		for i := range 20 {
			burst.Go(func() {
				if s.admits(podOn(fmt.Sprint("pod-", i), "n2")) {
					went.Add(1)
				}
			})
		}
		burst.Wait() // It would never return if n2 had to wait for n1.
		return false
	})
	if went.Load() != 1 {
		t.Errorf("%d pods of 3 CPUs went to a node of 4", went.Load())
	}
}

func TestAStaticPodMakesANodeIrregularOnlyWithoutItsMirror(t *testing.T) {
	s := twoNodes(t)
	facts, err := admission.NewFacts(&v1alpha1.NodeFactsSpec{
		Kubelet: v1alpha1.KubeletSettings{TopologyManagerPolicy: "none", TopologyManagerScope: "container", CPUManagerPolicy: "none", MemoryManagerPolicy: "None"},
		Zones:   []v1alpha1.Zone{{Cores: []v1alpha1.Core{{CPUs: "0"}}}}, StaticPods: []v1alpha1.StaticPod{{UID: "hash"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	s.Reports.(*sameReports).Facts = facts
	if s.knowledgeChanged("n1"); !s.AnyIrregular() {
		t.Error("a hidden pod went unnoticed")
	}
	mirror := podOn("mirror", "n1")
	mirror.Annotations = map[string]string{v1.MirrorPodAnnotationKey: "hash"}
	if s.change(t, nil, mirror); s.AnyIrregular() {
		t.Error("a pod with a mirror counts as hidden")
	}
	if s.change(t, mirror, nil); !s.AnyIrregular() {
		t.Error("the mirror's deletion went unnoticed")
	}
}
