package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/objects"
)

// patience leaves time to pull an image.
const patience = 3 * time.Minute

// A tenant is one test with its namespace.
type tenant struct {
	*testing.T
	api       client.Client
	namespace *v1.Namespace
}

func newTenant(t *testing.T) *tenant {
	t.Parallel()
	return newSoleTenant(t)
}

// newSoleTenant is for a test that fills or disturbs a node. No other test runs beside it.
func newSoleTenant(t *testing.T) *tenant {
	e := &tenant{T: t, namespace: &v1.Namespace{ObjectMeta: metav1.ObjectMeta{
		GenerateName: "headroom-e2e-",
		// The storm's pods ask for a sysctl that the other levels refuse.
		Labels: map[string]string{"pod-security.kubernetes.io/enforce": "privileged"},
	}}}
	e.must(api.Create(t.Context(), e.namespace))
	e.api = client.NewNamespacedClient(api, e.namespace.Name)
	t.Cleanup(func() {
		e.must(api.Delete(context.Background(), e.namespace))
		e.eventually("the test's pods to go", func() error {
			var left v1.PodList
			if err := e.api.List(context.Background(), &left); err != nil || len(left.Items) == 0 {
				return err
			}
			return fmt.Errorf("%d are left", len(left.Items))
		})
	})
	e.eventually("the default ServiceAccount", func() error {
		return e.api.Get(t.Context(), client.ObjectKey{Name: "default"}, &v1.ServiceAccount{})
	})
	return e
}

func (e *tenant) must(err error) {
	e.Helper()
	if err != nil {
		e.Fatal(err)
	}
}

func (e *tenant) eventually(what string, check func() error) {
	e.Helper()
	var last error
	done := func(context.Context) (bool, error) { last = check(); return last == nil, nil }
	// A test's own context has ended by the time that it cleans up.
	if wait.PollUntilContextTimeout(context.Background(), 250*time.Millisecond, patience, true, done) != nil {
		e.Fatalf("waiting for %s: %v", what, last)
	}
}

// has tells whether an optional part of Headroom is installed, by one of its objects.
func (e *tenant) has(object client.Object, namespace, name string) bool {
	e.Helper()
	err := api.Get(e.Context(), client.ObjectKey{Namespace: namespace, Name: name}, object)
	e.must(client.IgnoreNotFound(err))
	return !apierrors.IsNotFound(err)
}

func (e *tenant) create(object client.Object) {
	e.Helper()
	e.must(e.api.Create(e.Context(), object))
}

func (e *tenant) patch(object client.Object, edit func(), options ...client.PatchOption) error {
	before := client.MergeFrom(object.DeepCopyObject().(client.Object))
	edit()
	return e.api.Patch(e.Context(), object, before, options...)
}

// setQuota creates or changes the namespace's quota, and waits until it is in force.
func (e *tenant) setQuota(hard string) {
	e.Helper()
	quota, want := objects.Quota("budget", hard), objects.Resources(hard)
	if e.has(quota, e.namespace.Name, quota.Name) {
		e.must(e.patch(quota, func() { quota.Spec.Hard = want }))
	} else {
		e.create(quota)
	}
	e.eventually("the quota's status", func() error {
		e.has(quota, e.namespace.Name, quota.Name)
		for name, amount := range want {
			if !amount.Equal(quota.Status.Hard[name]) {
				return fmt.Errorf("it is %v", quota.Status.Hard)
			}
		}
		return nil
	})
}

// nodes are those that take ordinary Linux pods.
func (e *tenant) nodes() []v1.Node {
	e.Helper()
	var list v1.NodeList
	e.must(api.List(e.Context(), &list, client.MatchingLabels{v1.LabelOSStable: "linux"}))
	nodes := slices.DeleteFunc(list.Items, func(node v1.Node) bool { return len(node.Spec.Taints) > 0 })
	if len(nodes) == 0 {
		e.Fatal("the cluster has no untainted Linux node")
	}
	return nodes
}

// spec is a small pod for Headroom with these further limits, kept to one node.
func spec(node v1.Node, limits string) v1.PodSpec {
	container := objects.Guaranteed("cpu=10m memory=32Mi " + limits)
	if container.Image = *image; *image != pause {
		container.Command = []string{"/bin/sh", "-c", "trap 'exit 0' TERM; sleep 3600 & wait"}
	}
	spec := objects.Spec(container)
	spec.SchedulerName = names.Scheduler
	spec.NodeSelector = map[string]string{v1.LabelHostname: node.Labels[v1.LabelHostname]}
	return spec
}

func (e *tenant) pods(app string) []v1.Pod {
	e.Helper()
	var list v1.PodList
	e.must(e.api.List(e.Context(), &list, client.MatchingLabels{objects.AppLabel: app}))
	return list.Items
}

func (e *tenant) waitPod(app, what string, match func(*v1.Pod) bool) (found *v1.Pod) {
	e.Helper()
	e.eventually(fmt.Sprintf("a pod of %s to be %s", app, what), func() error {
		var seen []string
		for _, pod := range e.pods(app) {
			if found = &pod; match(found) {
				return nil
			}
			seen = append(seen, fmt.Sprint(pod.Status.Phase, " ", pod.Status.Message, objects.HeldBecause(found)))
		}
		return fmt.Errorf("its pods are %q", seen)
	})
	return found
}

func (e *tenant) waitRunning(app string) *v1.Pod {
	e.Helper()
	return e.waitPod(app, "running", objects.Running)
}

// heldFor looks for advice, which the stock scheduler never gives, that has all these words.
func heldFor(pod *v1.Pod, words ...string) bool {
	return !slices.ContainsFunc(append(words, "What would help"), func(word string) bool { return !strings.Contains(objects.HeldBecause(pod), word) })
}

func (e *tenant) waitHeld(app string, words ...string) {
	e.Helper()
	e.waitPod(app, fmt.Sprintf("held for %q", words), func(pod *v1.Pod) bool { return heldFor(pod, words...) })
}

func (e *tenant) expectFailed(app string, atMost int) {
	e.Helper()
	failed := slices.DeleteFunc(e.pods(app), func(pod v1.Pod) bool { return pod.Status.Phase != v1.PodFailed })
	if len(failed) > atMost {
		e.Errorf("%d pods of %s failed, want at most %d; the first: %s", len(failed), app, atMost, failed[0].Status.Message)
	}
}
