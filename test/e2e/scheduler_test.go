package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/rand"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/objects"
)

// lend gives a node some of an extended resource until the test ends, and returns its name.
func (e *tenant) lend(node v1.Node, amount int) string {
	e.Helper()
	widget := "example.com/" + e.namespace.Name
	setStatus := func(status string) {
		e.must(api.Status().Patch(context.Background(), &node, client.RawPatch(types.MergePatchType, []byte(`{"status": `+status+`}`))))
	}
	// The kubelet copies capacity to allocatable, and so knows of the resource before the scheduler does.
	setStatus(fmt.Sprintf(`{"capacity": {%q: "%d"}}`, widget, amount))
	e.Cleanup(func() { setStatus(fmt.Sprintf(`{"capacity": {%[1]q: null}, "allocatable": {%[1]q: null}}`, widget)) })
	return widget
}

func TestPodWaitsForAnExtendedResource(t *testing.T) {
	e := newTenant(t)
	node := e.nodes()[0]
	widget := e.lend(node, 2)
	holder := objects.Pod("holder", spec(node, widget+"=2"))
	e.create(holder)
	e.waitRunning("holder")
	e.create(objects.Pod("waiter", spec(node, widget+"=1")))
	e.waitHeld("waiter", widget)

	e.must(e.api.Delete(t.Context(), holder))
	e.waitRunning("waiter")
}

func TestPodWaitsForHugePages(t *testing.T) {
	e := newTenant(t)
	for _, node := range e.nodes() {
		for name, all := range node.Status.Allocatable {
			page, ok := strings.CutPrefix(string(name), v1.ResourceHugePagesPrefix)
			if !ok || all.IsZero() {
				continue
			}
			e.create(objects.Pod("one-page", spec(node, fmt.Sprintf("%s=%s", name, page))))
			e.waitRunning("one-page")
			e.create(objects.Pod("all-pages", spec(node, fmt.Sprintf("%s=%s", name, &all))))
			e.waitHeld("all-pages", string(name))
			return
		}
	}
	t.Skip("no node has hugepages")
}

func TestPodWaitsForMoreHugePagesThanANodeHas(t *testing.T) {
	e := newTenant(t)
	e.create(objects.Pod("greedy", spec(e.nodes()[0], "hugepages-2Mi=1Pi")))
	e.waitHeld("greedy", "hugepages-2Mi")
}

func TestPodWaitsWhileItsNamespaceIsOverQuota(t *testing.T) {
	e := newTenant(t)
	node := e.nodes()[0]
	first := objects.Pod("first", spec(node, ""))
	first.Labels["crowded"] = "true"
	e.create(first)
	e.waitRunning("first")
	// The pod must exist before the quota does. Its anti-affinity keeps it waiting until the scheduler has seen both.
	second := objects.Pod("second", spec(node, ""))
	second.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
		TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"crowded": "true"}},
	}}}}
	e.create(second)
	e.setQuota("requests.memory=48Mi")
	e.eventually("a hold for quota", func() error {
		// A change to the pod has it tried again.
		e.must(e.patch(second, func() { second.Labels["attempt"] = rand.String(8) }))
		if held := objects.HeldBecause(second); !strings.Contains(held, "ResourceQuota budget") {
			return fmt.Errorf("its message is %q", held)
		}
		return nil
	})

	e.must(e.patch(first, func() { delete(first.Labels, "crowded") }))
	e.waitHeld("second", "ResourceQuota budget", "48Mi")
	e.setQuota("requests.memory=64Mi")
	e.waitRunning("second")
}

func TestRejectionStormEndsInAPendingPod(t *testing.T) {
	e := newTenant(t)
	node := e.nodes()[0]
	// Only the node knows that it does not allow this sysctl. Under the stock scheduler the pod fails without end.
	doomed := spec(node, "")
	doomed.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "kernel.msg_next_id", Value: "1"}}}
	allowed := 3
	if e.hasAgent() {
		allowed = 0
	}
	e.create(objects.Deployment("doomed", 1, doomed))
	e.waitHeld("doomed", "kernel.msg_next_id")

	e.create(objects.Pod("bystander", spec(node, "")))
	e.waitRunning("bystander")
	e.expectFailed("doomed", allowed)
}
