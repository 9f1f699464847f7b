package nodes

import (
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodereports"
	"headroom.internal/headroom/test/objects"
)

// oneNode is a Cluster that watches nothing, with a node n1 of 4 CPUs.
func oneNode(t *testing.T) *Cluster {
	t.Helper()
	nodes := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}, Status: v1.NodeStatus{Allocatable: objects.Resources("cpu=4 memory=8Gi pods=10")}}
	if err := nodes.Add(node); err != nil {
		t.Fatal(err)
	}
	store, err := nodereports.New(&rest.Config{}, nodereports.Options{})
	if err != nil {
		t.Fatal(err)
	}
	c := &Cluster{Reports: store, nodes: corelisters.NewNodeLister(nodes), enforcing: sets.New[string]()}
	c.pods = cache.NewIndexer(cache.MetaNamespaceKeyFunc, c.indexers())
	c.observers.Store(&[]Observer{})
	return c
}

func podOn(name, node string) *v1.Pod {
	pod := objects.Pod(name, objects.Spec(objects.Burstable("cpu=3")))
	pod.UID, pod.Spec.NodeName = types.UID(name), node
	return pod
}

func TestAClaimEndsWithItsPod(t *testing.T) {
	unbound, bound := podOn("first", ""), podOn("first", "n1")
	for name, end := range map[string]func(*Cluster){
		"the bind fails":                        func(c *Cluster) { c.Release(bound) },
		"bound, then deleted":                   func(c *Cluster) { c.podChanged(unbound, bound); c.podChanged(bound, nil) },
		"bound and deleted during an outage":    func(c *Cluster) { c.podChanged(unbound, nil) },
		"an earlier bind to another node stood": func(c *Cluster) { c.podChanged(unbound, podOn("first", "n2")) },
	} {
		t.Run(name, func(t *testing.T) {
			c := oneNode(t)
			admits := func(pod *v1.Pod) bool { return !c.Claim(admission.NewPod(pod, admission.Options{})).Refused }
			if !admits(bound) || admits(podOn("second", "n1")) {
				t.Fatal("the node should take the first pod alone")
			}
			end(c)
			if !admits(podOn("second", "n1")) {
				t.Error("the first pod still takes room")
			}
		})
	}
}
