package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/google/go-cmp/cmp"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

const agentNIC = "example.com/nic"

// agentUnderTest is one node's agent.
type agentUnderTest struct {
	*harness.Env
	node    *cluster.Node
	process *cluster.Process
}

func startAgentUnderTest(e *harness.Env, node *cluster.Node, options cluster.AgentOptions) *agentUnderTest {
	e.T.Helper()
	return &agentUnderTest{Env: e, node: node, process: e.Agent(node, options)}
}

func (a *agentUnderTest) facts() (*v1alpha1.NodeFacts, error) {
	object, err := a.Cluster.Dynamic.Resource(cluster.Facts).Get(a.Ctx, a.node.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	facts := &v1alpha1.NodeFacts{}
	return facts, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, facts)
}

func (a *agentUnderTest) lease() (*coordinationv1.Lease, error) {
	return a.Cluster.Client.CoordinationV1().Leases(v1.NamespaceNodeLease).Get(a.Ctx, "headroom-agent-"+a.node.Name, metav1.GetOptions{})
}

// awaitFacts waits until a part of the facts is as wanted.
func awaitFacts[T any](a *agentUnderTest, what string, want T, part func(*v1alpha1.NodeFactsSpec) T) *v1alpha1.NodeFacts {
	a.T.Helper()
	var facts *v1alpha1.NodeFacts
	a.Eventually(what, func() (err error) {
		if facts, err = a.facts(); err != nil {
			return err
		}
		if diff := cmp.Diff(want, part(&facts.Spec)); diff != "" {
			return errors.New(diff)
		}
		return nil
	})
	return facts
}

func (a *agentUnderTest) awaitSpec(want v1alpha1.NodeFactsSpec) *v1alpha1.NodeFacts {
	a.T.Helper()
	return awaitFacts(a, "the whole facts", want, func(s *v1alpha1.NodeFactsSpec) v1alpha1.NodeFactsSpec { return *s })
}

func (a *agentUnderTest) awaitHolders(pods ...*v1.Pod) *v1alpha1.NodeFacts {
	a.T.Helper()
	var want []types.UID
	for _, pod := range pods {
		want = append(want, pod.UID)
	}
	slices.Sort(want)
	return awaitFacts(a, "the pods with holdings", want, func(s *v1alpha1.NodeFactsSpec) (uids []types.UID) {
		for _, pod := range s.Pods {
			uids = append(uids, pod.UID)
		}
		return uids
	})
}

func (a *agentUnderTest) awaitStaticPods(want ...string) *v1alpha1.NodeFacts {
	a.T.Helper()
	for i := range want {
		want[i] += "-" + a.node.Name
	}
	return awaitFacts(a, "the static pods", want, func(s *v1alpha1.NodeFactsSpec) (names []string) {
		for _, pod := range s.StaticPods {
			names = append(names, pod.Name)
		}
		slices.Sort(names)
		return names
	})
}

// awaitVouching waits until the Lease and /readyz both say so.
func (a *agentUnderTest) awaitVouching(want bool) {
	a.T.Helper()
	a.Eventually(fmt.Sprint("vouching to be ", want), func() error {
		_, leaseErr := a.lease()
		_, readyErr := a.process.Get(a.Ctx, "/readyz")
		if want && errors.Join(leaseErr, readyErr) != nil || !want && (!apierrors.IsNotFound(leaseErr) || readyErr == nil) {
			return fmt.Errorf("%v", []error{leaseErr, readyErr})
		}
		_, err := a.process.Get(a.Ctx, "/healthz")
		return err
	})
}

func (a *agentUnderTest) writes(resource string) float64 {
	a.T.Helper()
	return a.Metric(a.process, "headroom_agent_api_writes_total", cluster.Labels{"resource": resource})
}

// history records every version of the facts from now on, until the function that it returns is called.
func (a *agentUnderTest) history() func() []v1alpha1.NodeFactsSpec {
	a.T.Helper()
	ctx, cancel := context.WithCancel(a.Ctx)
	watch, err := a.Cluster.Dynamic.Resource(cluster.Facts).Watch(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + a.node.Name, ResourceVersion: "0"})
	a.Must(err)
	done := make(chan []v1alpha1.NodeFactsSpec, 1)
	go func() {
		var specs []v1alpha1.NodeFactsSpec
		for event := range watch.ResultChan() {
			var facts v1alpha1.NodeFacts
			if object, ok := event.Object.(runtime.Unstructured); ok && runtime.DefaultUnstructuredConverter.FromUnstructured(object.UnstructuredContent(), &facts) == nil {
				specs = append(specs, facts.Spec)
			}
		}
		done <- specs
	}()
	return func() []v1alpha1.NodeFactsSpec {
		cancel()
		specs := <-done
		if len(specs) == 0 {
			a.T.Fatal("the watch saw no facts")
		}
		return specs
	}
}

func holdingOf(spec *v1alpha1.NodeFactsSpec, pod *v1.Pod) *v1alpha1.PodHolding {
	if at := slices.IndexFunc(spec.Pods, func(h v1alpha1.PodHolding) bool { return h.UID == pod.UID }); at >= 0 {
		return &spec.Pods[at]
	}
	return nil
}
