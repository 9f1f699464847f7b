package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/objects"
)

func newGuardedTenant(t *testing.T) *tenant {
	e := newTenant(t)
	if !e.has(&registrationv1.ValidatingWebhookConfiguration{}, "", names.Guard) {
		t.Skip("the guard is not installed")
	}
	return e
}

// waitForAdoption waits until the API server has seen the label, and so sends such a pod to the guard.
func (e *tenant) waitForAdoption(pod *v1.Pod) {
	e.Helper()
	e.eventually("the guard to answer", func() error {
		probe := pod.DeepCopy()
		if err := e.api.Create(e.Context(), probe, client.DryRunAll); err != nil || probe.Spec.SchedulerName == names.Scheduler {
			return err
		}
		return fmt.Errorf("a pod keeps scheduler %s", probe.Spec.SchedulerName)
	})
}

// waitForHandOver waits until the guard would hand over a controller's pod with that spec, as it does only
// once it has loaded and a scheduler leads.
func (e *tenant) waitForHandOver(pinned v1.PodSpec) {
	e.Helper()
	e.eventually("the guard to hand a pinned pod over", func() error {
		probe := objects.Pod("probe", pinned)
		probe.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "probe", UID: "probe", Controller: new(true)}}
		if err := e.api.Create(e.Context(), probe, client.DryRunAll); err != nil || probe.Spec.NodeName == "" {
			return err
		}
		return errors.New("the pod keeps its nodeName")
	})
}

func TestGuardRefusesAnUpdateThatQuotaWouldStrand(t *testing.T) {
	e := newGuardedTenant(t)
	e.setQuota("limits.memory=64Mi")
	database := objects.StatefulSet("database", 1, spec(e.nodes()[0], ""))
	e.create(database)
	before := e.waitRunning("database")

	grow := func(options ...client.PatchOption) error {
		next, grown := database.DeepCopy(), objects.Resources("cpu=10m memory=128Mi")
		return e.patch(next, func() {
			next.Spec.Template.Spec.Containers[0].Resources = v1.ResourceRequirements{Limits: grown, Requests: grown}
		}, options...)
	}
	e.eventually("a dry run to warn of the loss", func() error {
		if e.must(grow(client.DryRunAll)); !strings.Contains(warnings.String(), "database would lose") {
			return fmt.Errorf("the warnings are %q", &warnings)
		}
		return nil
	})
	err := grow()
	if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "budget") || !strings.Contains(err.Error(), "128Mi") {
		t.Fatalf("the update gave %v, want a refusal that names the quota and the amount", err)
	}
	if after := e.waitRunning("database"); after.UID != before.UID {
		t.Error("the database's pod was replaced")
	}
}

func TestGuardMakesAPinnedPodWait(t *testing.T) {
	e := newGuardedTenant(t)
	node := e.nodes()[0]
	pinned := spec(node, "memory=1Pi")
	pinned.NodeName, pinned.SchedulerName = node.Name, ""
	e.waitForHandOver(pinned)
	e.create(objects.Deployment("pinned", 1, pinned))
	e.waitHeld("pinned", "memory", "1Pi")
	e.expectFailed("pinned", 0)
}

func TestLabelledNamespaceIsAdopted(t *testing.T) {
	e := newGuardedTenant(t)
	e.must(e.patch(e.namespace, func() { e.namespace.Labels[names.AdoptLabel] = "true" }))
	unedited := spec(e.nodes()[0], "")
	unedited.SchedulerName = ""
	e.waitForAdoption(objects.Pod("probe", unedited))

	e.create(objects.Deployment("web", 1, unedited))
	if got := e.waitRunning("web").Spec.SchedulerName; got != names.Scheduler {
		t.Errorf("the pod was placed by %s", got)
	}
}
