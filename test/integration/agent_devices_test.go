package integration

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// A gate blocks its callers until the test opens it.
type gate struct {
	reached chan struct{}
	opened  chan struct{}
	open    func()
}

func newGate() *gate {
	g := &gate{reached: make(chan struct{}, 1), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	return g
}

func (g *gate) pass() {
	select {
	case g.reached <- struct{}{}:
	default:
	}
	<-g.opened
}

func (g *gate) awaitCaller(e *harness.Env, what string) {
	e.T.Helper()
	select {
	case <-g.reached:
	case <-time.After(cluster.Patience):
		e.T.Fatalf("%s was never called", what)
	}
}

// If a pod that holds a device ends while another's Allocate call is in flight, a pod-resources List at that
// moment makes the kubelet forget the device that it is handing out.
func TestAgentLeavesASlowAllocationAlone(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	const gpu = "example.com/gpu"
	stopping, allocating := newGate(), newGate()
	hook := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { stopping.pass() }))
	defer hook.Close()
	defer stopping.open()
	defer allocating.open()

	var mu sync.Mutex
	var given []string
	gpus := cluster.DevicesIn(gpu, 0, 1) // the kubelet takes the one in zone 0 whenever it seems free
	gpus.OnAllocate = func(ids []string) {
		allocating.pass()
		mu.Lock()
		defer mu.Unlock()
		given = append(given, ids...)
	}
	node := e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode, Devices: []cluster.Devices{gpus, cluster.DevicesIn(agentNIC, 0)}})
	a := startAgentUnderTest(e, node, cluster.AgentOptions{})

	address := hook.Listener.Addr().(*net.TCPAddr)
	leaving := objects.Pod("leaving", objects.Spec(objects.Guaranteed(agentNIC+"=1")))
	leaving.Spec.NodeName, leaving.Spec.TerminationGracePeriodSeconds = node.Name, new(int64(600))
	leaving.Spec.Containers[0].Lifecycle = &v1.Lifecycle{PreStop: &v1.LifecycleHandler{
		HTTPGet: &v1.HTTPGetAction{Host: address.IP.String(), Port: intstr.FromInt(address.Port)},
	}}
	e.Create(leaving)
	e.WaitRunning("leaving", 1)
	a.awaitHolders(leaving)
	e.Delete(leaving)
	stopping.awaitCaller(e, "the preStop hook")

	first := objects.Pod("first", objects.Spec(objects.Guaranteed(gpu+"=1")))
	first.Spec.NodeName = node.Name
	e.Create(first)
	allocating.awaitCaller(e, "Allocate")
	stopping.open()
	e.WaitGone("leaving")
	// The facts cannot show that the agent has looked since: a kubelet that is busy admitting lists a deleted pod as it last saw it.
	looks := func() int { return strings.Count(node.Kubelet.Log(), "ListPods called") }
	before := looks()
	e.Eventually("the agent to look at the node", func() error {
		if looks() < before+2 {
			return errors.New("it has not finished a look")
		}
		return nil
	})
	allocating.open()

	e.WaitRunning("first", 1)
	second := e.Resident("second", node, objects.Guaranteed(gpu+"=1"))
	a.awaitHolders(first, second)
	mu.Lock()
	defer mu.Unlock()
	if want := []string{"dev0", "dev1"}; !slices.Equal(given, want) {
		t.Errorf("the two pods were given %v, want %v", given, want)
	}
}
