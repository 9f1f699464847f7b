package e2e

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// hasAgent tells whether the agent is installed, and if so waits until it vouches for every node.
func (e *tenant) hasAgent() bool {
	e.Helper()
	var installs appsv1.DaemonSetList
	e.must(api.List(e.Context(), &installs, client.MatchingLabels{"app.kubernetes.io/name": "headroom"}))
	if len(installs.Items) == 0 {
		return false
	}
	e.eventually("every agent's Lease", func() error {
		var leases coordinationv1.LeaseList
		e.must(api.List(e.Context(), &leases, client.InNamespace(v1.NamespaceNodeLease), client.HasLabels{names.AgentLeaseLabel}))
		for _, node := range e.nodes() {
			if !slices.ContainsFunc(leases.Items, func(l coordinationv1.Lease) bool { return *l.Spec.HolderIdentity == node.Name }) {
				return fmt.Errorf("%s has none", node.Name)
			}
		}
		return nil
	})
	return true
}

func TestAgentsDescribeTheirNodes(t *testing.T) {
	e := newTenant(t)
	if !e.hasAgent() {
		t.Skip("the agent is not installed")
	}
	for _, node := range e.nodes() {
		var facts v1alpha1.NodeFacts
		e.must(api.Get(t.Context(), client.ObjectKey{Name: node.Name}, &facts))
		if got, want := facts.Spec.Kubelet.Version, node.Status.NodeInfo.KubeletVersion; got != want {
			t.Errorf("%s: the facts are of kubelet %q, want %q", node.Name, got, want)
		}
		if !slices.ContainsFunc(facts.Spec.Zones, func(zone v1alpha1.Zone) bool { return len(zone.Cores) > 0 }) {
			t.Errorf("%s: the facts show no cores: %+v", node.Name, facts.Spec.Zones)
		}
	}
}
