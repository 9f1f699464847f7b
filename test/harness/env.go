package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// NodeLabel has, on each node of a test, the test's namespace.
const NodeLabel = "test"

// An Env is one test's place in a cluster.
type Env struct {
	T         testing.TB
	Ctx       context.Context
	Cluster   *cluster.Cluster
	Namespace string

	mu        sync.Mutex
	named     int
	nodes     []*cluster.Node
	processes []*cluster.Process
}

var namespaces atomic.Int32

func newEnv(t testing.TB, c *cluster.Cluster, outlivesTest bool) *Env {
	t.Helper()
	// The name has nothing of the test's, which a check of a message could match by accident.
	e := &Env{T: t, Ctx: t.Context(), Cluster: c, Namespace: fmt.Sprintf("t%03d", namespaces.Add(1))}
	e.Create(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.Namespace}})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(e.describe(outlivesTest))
		}
		if outlivesTest {
			if err := e.vacate(); err != nil {
				t.Error("cleaning up:", err)
			}
		}
	})
	return e
}

// Join gives another namespace in the same cluster, with its own nodes, to a subtest or a second tenant.
func (e *Env) Join(t testing.TB) *Env {
	t.Helper()
	return newEnv(t, e.Cluster, true)
}

// vacate removes workloads and pods directly, since with the kubelets gone the controllers would wait for them.
func (e *Env) vacate() error {
	ctx, cancel := context.WithTimeout(context.Background(), cluster.Patience)
	defer cancel()
	for _, p := range e.processes {
		p.Kill()
	}
	errs := []error{client.IgnoreNotFound(e.Cluster.Client.CoreV1().Namespaces().Delete(ctx, e.Namespace, metav1.DeleteOptions{}))}
	for _, kind := range []client.Object{&appsv1.Deployment{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}, &appsv1.DaemonSet{}, &batchv1.Job{}, &v1.Pod{}} {
		errs = append(errs, e.Cluster.Objects.DeleteAllOf(ctx, kind, client.InNamespace(e.Namespace),
			client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground)))
	}
	for _, n := range e.nodes {
		errs = append(errs, n.Remove(ctx))
	}
	return errors.Join(errs...)
}

// Must ends the test on an error.
func (e *Env) Must(err error) {
	e.T.Helper()
	if err != nil {
		e.T.Fatal(err)
	}
}

// Node starts one node, as Nodes does.
func (e *Env) Node(options cluster.NodeOptions) *cluster.Node {
	e.T.Helper()
	return e.Nodes(options)[0]
}

// Nodes starts nodes together, labelled for Spec. Unnamed ones become <namespace>-n1, <namespace>-n2 and so on.
func (e *Env) Nodes(options ...cluster.NodeOptions) []*cluster.Node {
	e.T.Helper()
	e.mu.Lock()
	var labelled []cluster.NodeOptions
	for _, o := range options {
		if e.named++; o.Name == "" {
			o.Name = fmt.Sprintf("%s-n%d", e.Namespace, e.named)
		}
		o.Labels = e.labels(o.Labels)
		labelled = append(labelled, o)
	}
	e.mu.Unlock()

	nodes, err := e.Cluster.AddNodes(e.Ctx, labelled...)
	e.mu.Lock()
	for _, n := range nodes {
		if n != nil {
			e.nodes = append(e.nodes, n)
		}
	}
	e.mu.Unlock()
	e.Must(err)
	return nodes
}

// BareNode creates a node without a kubelet, labelled for Spec, in a cluster with NoControllers.
func (e *Env) BareNode(name, allocatable string) *v1.Node {
	e.T.Helper()
	node, err := e.Cluster.AddBareNode(e.Ctx, name, e.labels(nil), objects.Resources(allocatable))
	e.Must(err)
	return node
}

func (e *Env) labels(more map[string]string) map[string]string {
	labels := map[string]string{NodeLabel: e.Namespace}
	maps.Copy(labels, more)
	return labels
}

// Spec is objects.Spec for Headroom's scheduler, kept to the test's own nodes.
func (e *Env) Spec(containers ...v1.Container) v1.PodSpec {
	spec := objects.Spec(containers...)
	spec.SchedulerName, spec.NodeSelector = names.Scheduler, e.labels(nil)
	return spec
}

// Scheduler starts Headroom's scheduler for the length of the test.
func (e *Env) Scheduler(options cluster.SchedulerOptions) *cluster.Process {
	e.T.Helper()
	return e.Adopt(e.Cluster.StartScheduler(e.Ctx, options))
}

// StockScheduler starts kube-scheduler for the length of the test.
func (e *Env) StockScheduler(options cluster.SchedulerOptions) *cluster.Process {
	e.T.Helper()
	return e.Adopt(e.Cluster.StartStockScheduler(e.Ctx, options))
}

// Guard starts the guard for the length of the test.
func (e *Env) Guard(options cluster.GuardOptions) *cluster.Process {
	e.T.Helper()
	return e.Adopt(e.Cluster.StartGuard(e.Ctx, options))
}

// Agent starts a node's agent and waits for its facts. The cluster needs their CRD.
func (e *Env) Agent(node *cluster.Node, options cluster.AgentOptions) *cluster.Process {
	e.T.Helper()
	return e.Adopt(node.StartAgent(e.Ctx, options))
}

// Exporter starts a node's NodeResourceTopology exporter. The cluster needs that CRD.
func (e *Env) Exporter(node *cluster.Node) *cluster.Exporter {
	e.T.Helper()
	exporter, err := node.StartExporter(e.Ctx)
	e.Must(err)
	return exporter
}

// Adopt takes the result of starting a process, and ends the process with the test.
func (e *Env) Adopt(p *cluster.Process, err error) *cluster.Process {
	e.T.Helper()
	if p != nil {
		e.mu.Lock()
		e.processes = append(e.processes, p)
		e.mu.Unlock()
	}
	e.Must(err)
	return p
}

// Metric sums the samples of a process's metric that have all the given labels.
func (e *Env) Metric(p *cluster.Process, name string, labels cluster.Labels) float64 {
	e.T.Helper()
	metrics, err := p.Metrics(e.Ctx)
	e.Must(err)
	return metrics.Sum(name, labels)
}
