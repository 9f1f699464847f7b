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

func TestPodWaitsForAnExtendedResource(t *testing.T) {
	e := newTenant(t)
	node, widget := e.nodes()[0], "example.com/"+e.namespace.Name
	setStatus := func(format string) {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, widget))
		e.must(api.Status().Patch(context.Background(), &node, patch))
	}
	// The kubelet copies capacity to allocatable, and so knows of the resource before the scheduler does.
	setStatus(`{"status": {"capacity": {%q: "2"}}}`)
	t.Cleanup(func() { setStatus(`{"status": {"capacity": {%[1]q: null}, "allocatable": {%[1]q: null}}}`) })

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
	nodes := e.nodes()
	for _, node := range nodes {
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
	t.Log("no node has hugepages, so only the refusal is tested")
	e.create(objects.Pod("one-page", spec(nodes[0], "hugepages-2Mi=2Mi")))
	e.waitHeld("one-page", "hugepages-2Mi")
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
