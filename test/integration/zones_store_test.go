package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/state/nodereports"
	"headroom.internal/headroom/internal/state/nodereports/ledger"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

// storeUnderTest is a running Store that counts its calls of OnChange.
type storeUnderTest struct {
	*nodereports.Store
	e       *harness.Env
	mu      sync.Mutex
	changes map[string]int
}

func runStore(e *harness.Env, config *rest.Config) *storeUnderTest {
	s := &storeUnderTest{e: e, changes: map[string]int{}}
	var err error
	s.Store, err = nodereports.New(config, nodereports.Options{OnChange: func(node string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changes[node]++
	}})
	e.Must(err)
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(e.Ctx)
	running.Go(func() { s.Run(ctx) })
	e.T.Cleanup(func() { cancel(); running.Wait() })
	if !s.WaitForSync(ctx) {
		e.T.Fatal("the store did not sync")
	}
	return s
}

func (s *storeUnderTest) changesOf(node string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.changes[node]
}

func (s *storeUnderTest) await(node string, facts, topology ledger.State) {
	s.e.T.Helper()
	s.e.Eventually(fmt.Sprintf("%s to have facts %q and topology %q", node, facts, topology), func() error {
		if got := s.Status(node); got.Facts != facts || got.Topology != topology {
			return fmt.Errorf("%+v", got)
		}
		return nil
	})
}

func publishReport(e *harness.Env, format string, args ...any) {
	e.T.Helper()
	object := &unstructured.Unstructured{}
	e.Must(json.Unmarshal(fmt.Appendf(nil, format, args...), object))
	e.Create(object)
}

func publishTopology(e *harness.Env, node, cpus string) {
	e.T.Helper()
	publishReport(e, `{"apiVersion": "topology.node.k8s.io/v1alpha2", "kind": "NodeResourceTopology", "metadata": {"name": %q}, "zones": [
		{"name": "node-0", "type": "Node", "resources": [{"name": "cpu", "capacity": %[2]q, "allocatable": %[2]q, "available": %[2]q}]}]}`, node, cpus)
}

// publishLeasedFacts stands in for an agent whose clock is off by skew.
func publishLeasedFacts(e *harness.Env, node string, skew time.Duration, seconds int32) *coordinationv1.Lease {
	e.T.Helper()
	publishReport(e, `{"apiVersion": "headroom.internal/v1alpha1", "kind": "NodeFacts", "metadata": {"name": %q}, "spec": {
		"kubelet": {"topologyManagerPolicy": "none", "topologyManagerScope": "container", "cpuManagerPolicy": "none",
			"memoryManagerPolicy": "None", "podLevelResources": true},
		"zones": [{"id": 0, "cores": [{"cpus": "0-1", "socket": 0}]}],
		"staticPods": [{"uid": "1", "namespace": "missing", "name": "infra"}]}}`, node)
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: v1.NamespaceNodeLease, Name: "agent-" + node, Labels: map[string]string{names.AgentLeaseLabel: "true"}},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &node, LeaseDurationSeconds: &seconds, RenewTime: &metav1.MicroTime{Time: time.Now().Add(skew)}},
	}
	e.Create(lease)
	return lease
}

func TestZonesStore(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{NoControllers: true})
	first := runStore(e, e.Cluster.Config)
	if first.AnyZones() {
		t.Error("a store with no CRDs knows of zones")
	}
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	e.Must(e.Cluster.InstallTopologyCRD(e.Ctx))

	const many = 130 // more than a page
	for i := range many {
		publishTopology(e, fmt.Sprint("good-", i), "4")
	}
	// The CRD's pattern lets these through. The first does not decode, and the second would take hours to.
	publishTopology(e, "bad-suffix", "1e1.5")
	publishTopology(e, "bad-exponent", "1e-999999999")
	publishTopology(e, "bad-amount", "-4")
	behind := publishLeasedFacts(e, "behind", -24*time.Hour, 3600)
	ahead := publishLeasedFacts(e, "ahead", 24*time.Hour, 1)
	first.await("bad-amount", ledger.Absent, ledger.Malformed)
	first.await("behind", ledger.Live, ledger.Absent)
	first.await("ahead", ledger.Stale, ledger.Absent)

	expectAll := func(how string, store *nodereports.Store) {
		for i := range many {
			if store.Get(fmt.Sprint("good-", i)).Topology == nil {
				t.Fatalf("%s: topology %d is missing", how, i)
			}
		}
		for _, node := range []string{"bad-suffix", "bad-exponent", "bad-amount"} {
			if status := store.Status(node); status.Topology != ledger.Malformed || store.Get(node).Topology != nil {
				t.Errorf("%s: %s is %+v", how, node, status)
			}
		}
		if store.Get("behind").Facts == nil || !store.AnyZones() {
			t.Errorf("%s: the facts of a node with a slow clock do not count", how)
		}
	}
	expectAll("watched", first.Store)
	expectAll("synced", runStore(e, e.Cluster.Config).Store)
	e.Eventually("a listed Lease with a fast clock to be seen as ended", func() error {
		loaded, err := nodereports.Load(e.Ctx, e.Cluster.Config)
		e.Must(err)
		if expectAll("loaded", loaded); loaded.Status("ahead").Facts != ledger.Stale {
			return fmt.Errorf("%+v", loaded.Status("ahead"))
		}
		return nil
	})

	t.Log("A renewal changes nothing, and a late one brings the facts back.")
	known, changes := first.Get("behind"), first.changesOf("behind")
	e.Update(behind, func() { behind.Spec.RenewTime.Time = behind.Spec.RenewTime.Add(time.Minute) })
	e.Update(ahead, func() { ahead.Spec.LeaseDurationSeconds = new(int32(3600)) })
	first.await("ahead", ledger.Live, ledger.Absent)
	if first.Get("behind") != known || first.changesOf("behind") != changes {
		t.Error("a renewal counted as a change")
	}
	e.Delete(behind)
	first.await("behind", ledger.Stale, ledger.Absent)

	t.Log("A user who may not read the reports starts without them, and gets them with the right.")
	limited := rest.CopyConfig(e.Cluster.Config)
	limited.Impersonate.UserName = "reader"
	if loaded, err := nodereports.Load(e.Ctx, limited); err != nil || len(loaded.Denied()) != 3 {
		t.Errorf("Load failed with %v, or did not tell of all three refusals", err)
	}
	reader := runStore(e, limited)
	if reader.AnyZones() {
		t.Error("forbidden reports were read")
	}
	e.Create(&rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "reader"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "reader"}},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "cluster-admin"},
	})
	reader.await("ahead", ledger.Live, ledger.Absent)
	reader.await("good-0", ledger.Absent, ledger.Live)

	t.Log("Reports outlive a restart of the API server, and later changes arrive.")
	known = first.Get("ahead")
	e.Must(e.Cluster.APIServer.Restart(e.Ctx))
	e.Eventually("a topology to be deleted", func() error {
		return e.Cluster.Dynamic.Resource(cluster.Topologies).Delete(e.Ctx, "good-0", metav1.DeleteOptions{})
	})
	first.await("good-0", ledger.Absent, ledger.Absent)
	if first.Get("ahead") != known {
		t.Errorf("the restart changed live facts: %+v", first.Status("ahead"))
	}
}
