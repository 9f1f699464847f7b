package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/cluster/programs"
	"headroom.internal/headroom/test/objects"
)

// place puts an object that names no namespace in the test's. The client ignores that for a cluster-scoped kind.
func (e *Env) place(object client.Object) {
	if object.GetNamespace() == "" {
		object.SetNamespace(e.Namespace)
	}
}

// TryCreate creates an object, by default in the test's namespace, and fills it with the server's answer.
func (e *Env) TryCreate(object client.Object, options ...client.CreateOption) error {
	e.place(object)
	return e.Cluster.Objects.Create(e.Ctx, object, options...)
}

// Create is TryCreate for each object in turn. It waits until a quota or a priority class is in force.
func (e *Env) Create(objects ...client.Object) {
	e.T.Helper()
	for _, object := range objects {
		e.Must(e.TryCreate(object))
		switch object := object.(type) {
		case *v1.ResourceQuota:
			e.waitForQuota(object)
		case *schedulingv1.PriorityClass:
			e.waitForPriorityClass(object.Name)
		}
	}
}

// CreateHeld creates a bare pod that something made a moment ago should hold. A scheduler learns of each kind of
// object by a watch of its own, so it may see the pod first and bind it. Such a pod is replaced, twice at most.
func (e *Env) CreateHeld(pod *v1.Pod) {
	e.T.Helper()
	for range 3 {
		attempt := pod.DeepCopy()
		e.Create(attempt)
		tried := e.WaitPods(pod.Name, 1, "bound or held", func(pod *v1.Pod) bool { return pod.Spec.NodeName != "" || objects.HeldBecause(pod) != "" })[0]
		if tried.Spec.NodeName == "" {
			return
		}
		e.T.Logf("%s was bound to %s", pod.Name, tried.Spec.NodeName)
		e.Delete(attempt)
		e.WaitGone(pod.Name)
	}
	e.T.Fatalf("%s was bound three times, and never held", pod.Name)
}

func (e *Env) waitForQuota(quota *v1.ResourceQuota) {
	e.T.Helper()
	if e.Cluster.Controllers == nil {
		return
	}
	e.Eventually("the status of quota "+quota.Name, func() error {
		if e.Get(quota); len(quota.Status.Hard) < len(quota.Spec.Hard) {
			return fmt.Errorf("status is %v", quota.Status)
		}
		return nil
	})
}

// waitForPriorityClass is needed because admission looks classes up in a cache, and nowhere else.
func (e *Env) waitForPriorityClass(name string) {
	e.T.Helper()
	e.Eventually("admission to know priority class "+name, func() error {
		probe := objects.Pod("probe", objects.Spec(objects.Burstable("cpu=1m")))
		probe.Spec.PriorityClassName = name
		if err := e.TryCreate(probe, client.DryRunAll); err != nil && strings.Contains(err.Error(), "no PriorityClass") {
			return err
		}
		return nil
	})
}

// Get reads an object afresh, by its name.
func (e *Env) Get(object client.Object) {
	e.T.Helper()
	e.place(object)
	e.Must(e.Cluster.Objects.Get(e.Ctx, client.ObjectKeyFromObject(object), object))
}

// TryUpdate reads an object afresh, calls edit and writes it back, again after any conflict.
func (e *Env) TryUpdate(object client.Object, edit func(), options ...client.UpdateOption) error {
	e.T.Helper()
	return retry.RetryOnConflict(wait.Backoff{Steps: 100, Duration: retry.DefaultRetry.Duration, Jitter: 1}, func() error {
		e.Get(object)
		edit()
		return e.Cluster.Objects.Update(e.Ctx, object, options...)
	})
}

// Update is TryUpdate that must succeed.
func (e *Env) Update(object client.Object, edit func()) {
	e.T.Helper()
	e.Must(e.TryUpdate(object, edit))
}

// Delete deletes an object, and does not wait until it is gone.
func (e *Env) Delete(object client.Object, options ...client.DeleteOption) {
	e.T.Helper()
	e.place(object)
	e.Must(e.Cluster.Objects.Delete(e.Ctx, object, options...))
}

// Pods lists the pods of a workload, or the bare pod, of that name. An empty name lists the whole namespace.
func (e *Env) Pods(app string) []*v1.Pod {
	e.T.Helper()
	pods, err := e.pods(app)
	e.Must(err)
	return pods
}

func (e *Env) pods(app string) ([]*v1.Pod, error) {
	options := []client.ListOption{client.InNamespace(e.Namespace)}
	if app != "" {
		options = append(options, client.MatchingLabels{objects.AppLabel: app})
	}
	var list v1.PodList
	err := e.Cluster.Objects.List(e.Ctx, &list, options...)
	var pods []*v1.Pod
	for i := range list.Items {
		pods = append(pods, &list.Items[i])
	}
	return pods, err
}

// Resident runs a bare pod on a node, past every scheduler. It waits for the pod to run, which fixes its NUMA zone.
func (e *Env) Resident(name string, node *cluster.Node, containers ...v1.Container) *v1.Pod {
	e.T.Helper()
	pod := objects.Pod(name, objects.Spec(containers...))
	pod.Spec.NodeName = node.Name
	e.Create(pod)
	return e.WaitRunning(name, 1)[0]
}

// Kubectl runs kubectl, which must succeed, with the test's namespace as the default.
func (e *Env) Kubectl(args ...string) cluster.Output {
	e.T.Helper()
	out, err := e.Cluster.Kubectl(e.Ctx, append([]string{"--namespace=" + e.Namespace}, args...)...)
	e.Must(err)
	return out
}

// Plugin runs kubectl-headroom with exactly these arguments, and returns its output and exit code.
// For standard input or more, see Cluster.Command.
func (e *Env) Plugin(args ...string) (cluster.Output, int) {
	e.T.Helper()
	cmd, err := e.Cluster.Command(e.Ctx, programs.Plugin, args...)
	e.Must(err)
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
		e.Must(err)
	}
	return cluster.Output{Stdout: stdout.String(), Stderr: stderr.String()}, cmd.ProcessState.ExitCode()
}
