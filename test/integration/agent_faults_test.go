package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func TestAgentNeverPublishesWrongFacts(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
	e.Must(node.AddStaticPod(objects.HiddenPod("infra", objects.Burstable("cpu=1000m memory=1024Mi"))))
	a := startAgentUnderTest(e, node, cluster.AgentOptions{ConfigFile: true, Args: []string{"--grace-period=0s", "--lease-renew-interval=1s"}})
	pod := e.Resident("web", node, objects.Guaranteed("cpu=2"))
	a.awaitHolders(pod)
	want := a.awaitStaticPods("infra").Spec
	history := a.history()

	t.Log("idle, with an edit that the kubelet has not loaded")
	e.Must(node.Configure(func(k *cluster.KubeletConfig) { k.TopologyManagerScope = "pod" }))
	afterRenewals := func(count float64) (factsWrites float64) {
		until := a.writes("leases") + count
		e.Eventually("renewals of the Lease", func() error {
			if got := a.writes("leases"); got < until {
				return fmt.Errorf("%v of %v", got, until)
			}
			return nil
		})
		return a.writes("nodefacts")
	}
	if before, after := afterRenewals(1), afterRenewals(2); before == 0 || after != before {
		t.Errorf("the agent's count of writes went from %v to %v while it was idle", before, after)
	}

	t.Log("a half-written checkpoint")
	path := filepath.Join(node.RootDir, "cpu_manager_state")
	whole, err := os.ReadFile(path)
	e.Must(err)
	e.Must(os.Truncate(path, int64(len(whole)/2)))
	a.awaitVouching(false)
	e.Must(os.WriteFile(path, whole, 0o600))
	a.awaitVouching(true)

	t.Log("a missing socket")
	e.Must(os.Remove(filepath.Join(node.RootDir, "pod-resources", "kubelet.sock")))
	a.awaitVouching(false)
	for _, reason := range []string{"cpu_manager_state", "kubelet.sock"} {
		if !strings.Contains(a.process.Log(), reason) {
			t.Errorf("the agent's log does not name %s", reason)
		}
	}
	for _, got := range history() {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the facts changed: %s", diff)
		}
	}

	t.Log("a restart, which loads the edit")
	history = a.history()
	e.Must(node.Kubelet.Restart(e.Ctx))
	want.Kubelet.TopologyManagerScope = "pod"
	a.awaitSpec(want)
	a.awaitVouching(true)

	t.Log("a kubelet that is down")
	node.Kubelet.Kill()
	a.awaitVouching(false)
	for _, got := range history() {
		got.Kubelet.TopologyManagerScope = "pod"
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("the facts changed during the restart: %s", diff)
		}
	}
}

func TestAgentKeepsItsObjects(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{NoControllers: true})
	node := e.Node(cluster.NodeOptions{})
	a := startAgentUnderTest(e, node, cluster.AgentOptions{Admin: true, NoWait: true, Args: []string{"--grace-period=0s"}})

	t.Log("no CRD, and then one")
	e.Eventually("a word about the CRD", func() error {
		if !strings.Contains(a.process.Log(), "is its CRD installed?") {
			return fmt.Errorf("the log ends %q", a.process.LogTail(1))
		}
		return nil
	})
	a.awaitVouching(false)
	e.Must(e.Cluster.InstallFactsCRD(e.Ctx))
	a.awaitVouching(true)

	object, err := node.Object(e.Ctx)
	e.Must(err)
	facts, err := a.facts()
	e.Must(err)
	lease, err := a.lease()
	e.Must(err)
	owner := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: object.UID}}
	if !cmp.Equal(facts.OwnerReferences, owner) || !cmp.Equal(lease.OwnerReferences, owner) || *lease.Spec.LeaseDurationSeconds != 180 {
		t.Errorf("the facts are owned by %v, and the Lease is %v", facts.OwnerReferences, lease)
	}
	defaults := v1alpha1.KubeletSettings{
		Version: object.Status.NodeInfo.KubeletVersion, TopologyManagerPolicy: "none", TopologyManagerScope: "container",
		CPUManagerPolicy: "none", MemoryManagerPolicy: "None", PodLevelResources: true,
	}
	if diff := cmp.Diff(defaults, facts.Spec.Kubelet); diff != "" {
		t.Error(diff)
	}

	t.Log("someone edits the facts, or deletes them")
	resource := e.Cluster.Dynamic.Resource(cluster.Facts)
	patch := func(spec string) error {
		_, err := resource.Patch(e.Ctx, node.Name, types.MergePatchType, []byte(`{"spec":`+spec+`}`), metav1.PatchOptions{})
		return err
	}
	if err := patch(`{"pods":[{"uid":"a","cpus":"two"}]}`); err == nil || !strings.Contains(err.Error(), "spec.pods[0].cpus") {
		t.Errorf("for a list of CPUs that is none, got error %v", err)
	}
	e.Must(patch(`{"pods":[{"uid":"a","cpus":"2"}]}`))
	a.awaitSpec(facts.Spec)
	for _, quantity := range []string{"1e-999999999", "1e999999999", "1e1.5"} {
		e.Must(patch(`{"staticPods":[{"uid":"a","namespace":"a","name":"a","requests":{"cpu":"` + quantity + `"}}]}`))
		e.Eventually("the quantity "+quantity+" to be overwritten", func() error {
			stored, err := resource.Get(e.Ctx, node.Name, metav1.GetOptions{})
			if err == nil && strings.Contains(fmt.Sprint(stored.Object["spec"]), quantity) {
				return errors.New("it is still there")
			}
			return err
		})
		a.awaitSpec(facts.Spec)
	}
	e.Must(resource.Delete(e.Ctx, node.Name, metav1.DeleteOptions{}))
	a.awaitSpec(facts.Spec)

	t.Log("the Node is deleted")
	e.Delete(object)
	a.awaitVouching(false)
}
