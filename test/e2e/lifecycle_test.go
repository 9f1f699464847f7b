package e2e

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/objects"
)

// These are relative to this package's folder. `make kind-up` fills the last two.
const (
	checkout = "../.."
	plugin   = checkout + "/bin/kubectl-headroom"
	previous = checkout + "/bin/previous"
)

// newInstaller is for a test that replaces the install. Whatever happens, it leaves this checkout's in place.
func newInstaller(t *testing.T) *tenant {
	e := newSoleTenant(t)
	if kindTool(e.nodes()[0]) == "" {
		t.Skip("only the cluster of make kind-up may have its install replaced")
	}
	t.Cleanup(func() { e.install(checkout) })
	return e
}

func (e *tenant) kubectl(args ...string) string {
	e.Helper()
	out, err := output(context.Background(), "kubectl", args...)
	e.must(err)
	return out
}

func (e *tenant) install(tree string) {
	e.Helper()
	e.kubectl("apply", "--kustomize", filepath.Join(tree, "manifests/full"))
	for _, workload := range []string{"deployment/headroom-scheduler", "deployment/headroom-guard", "daemonset/headroom-agent"} {
		e.kubectl("rollout", "status", "--namespace=kube-system", "--timeout=5m", workload)
	}
}

// uninstall tries until the namespaces of earlier tests have let go of it, and waits until nothing of it is left.
func (e *tenant) uninstall() {
	e.Helper()
	e.eventually("the uninstall", func() error {
		_, err := output(e.Context(), plugin, "uninstall", "--yes")
		return err
	})
	e.eventually("all of Headroom to be gone", func() error {
		kinds := strings.Fields(e.kubectl("api-resources", "--verbs=list,delete", "--output=name"))
		var left []string
		for name := range strings.Lines(e.kubectl("get", "--all-namespaces", "--output=name", strings.Join(kinds, ","))) {
			kind, object, _ := strings.Cut(strings.TrimSpace(name), "/")
			// Events expire by themselves, and kind names its nodes and their static pods after the cluster.
			ofKind := strings.Contains(object, "headroom-worker") || strings.Contains(object, "headroom-control-plane")
			if strings.Contains(object, "headroom") && !strings.HasPrefix(kind, "event") && !strings.HasPrefix(object, "headroom-e2e-") &&
				(!ofKind || strings.Contains(object, "agent")) {
				left = append(left, kind+"/"+object)
			}
		}
		if len(left) > 0 {
			return fmt.Errorf("these are left: %v", left)
		}
		return nil
	})
}

func TestAnUninstallLosesNothingAndLeavesNothing(t *testing.T) {
	e := newInstaller(t)
	node := e.nodes()[0]
	waiting := objects.Pod("waiting", spec(node, "memory=1Pi"))
	e.create(waiting)
	e.create(objects.Pod("running", spec(node, "")))
	e.waitHeld("waiting", "memory")
	running := e.waitRunning("running")

	if out, err := output(t.Context(), plugin, "uninstall", "--yes"); err == nil || !strings.Contains(out, "waiting") {
		t.Fatalf("with a pod waiting for the scheduler, the uninstall said %q", out)
	}
	e.kubectl("get", "--namespace=kube-system", "deployment/headroom-scheduler")

	e.must(e.api.Delete(t.Context(), waiting))
	e.uninstall()
	if e.waitRunning("running").UID != running.UID {
		t.Error("the running pod was replaced")
	}
}

func TestPodsThatWaitOutlastAnUpgrade(t *testing.T) {
	if _, err := os.Stat(previous); err != nil {
		t.Skip("make kind-up has not built the previous release")
	}
	e := newInstaller(t)
	e.uninstall()
	e.install(previous)
	node := e.nodes()[0]
	widget := e.lend(node, 1)
	holder, waiter := objects.Pod("holder", spec(node, widget+"=1")), objects.Pod("waiter", spec(node, widget+"=1"))
	e.create(holder)
	e.waitRunning("holder")
	e.create(waiter)
	e.waitHeld("waiter", widget)
	pinned := spec(node, "memory=1Pi")
	pinned.NodeName, pinned.SchedulerName = node.Name, v1.DefaultSchedulerName
	e.waitForHandOver(pinned)
	e.create(objects.Deployment("pinned", 1, pinned))
	e.waitHeld("pinned", "1Pi")

	e.install(checkout)
	e.waitForHandOver(pinned)
	e.must(e.api.Delete(t.Context(), holder))
	if e.waitRunning("waiter").UID != waiter.UID {
		t.Error("the waiting pod was replaced")
	}
	e.waitHeld("pinned", "1Pi")
	e.expectFailed("pinned", 0)
}
