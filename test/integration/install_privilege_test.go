package integration

import (
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	kubetypes "k8s.io/kubernetes/pkg/kubelet/types"
	"k8s.io/kubernetes/plugin/pkg/admission/serviceaccount"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func shippedPod(e *harness.Env, component string) v1.PodSpec {
	meta := metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "headroom-" + component}
	if component == "agent" {
		agent := &appsv1.DaemonSet{ObjectMeta: meta}
		e.Get(agent)
		return agent.Spec.Template.Spec
	}
	deployment := &appsv1.Deployment{ObjectMeta: meta}
	e.Get(deployment)
	return deployment.Spec.Template.Spec
}

func TestInstalledPodsAreRestricted(t *testing.T) {
	t.Parallel()
	e := installed.Join(t)
	labelNamespace(e, "pod-security.kubernetes.io/enforce", "restricted")
	try := func(spec v1.PodSpec) error { return e.TryCreate(objects.Pod("probe", spec), client.DryRunAll) }

	agent := shippedPod(e, "agent")
	e.Eventually("the profile to refuse the agent", func() error {
		if err := try(agent); err == nil || !strings.Contains(err.Error(), "restricted volume types") {
			return fmt.Errorf("got %v", err) //nolint:errorlint // it may be nil
		}
		return nil
	})
	// Its volumes, its SELinux type and its relay's user are its only exceptions.
	relay := &agent.InitContainers[0]
	agent.Volumes, agent.Containers[0].VolumeMounts, relay.VolumeMounts = nil, nil, nil
	agent.SecurityContext.SELinuxOptions, relay.SecurityContext.RunAsUser, relay.SecurityContext.RunAsNonRoot = nil, nil, nil
	e.Must(errors.Join(try(agent), try(shippedPod(e, "scheduler")), try(shippedPod(e, "guard"))))
}

func TestInstalledAgentSeesNoCredential(t *testing.T) {
	t.Parallel()
	e := installed.Join(t)
	node := e.Node(cluster.NodeOptions{})
	pod := objects.Pod("agent", shippedPod(e, "agent"))

	seen := map[string][]string{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		// The API server mounts the token wherever its path is free.
		if !slices.ContainsFunc(c.VolumeMounts, func(m v1.VolumeMount) bool { return m.MountPath == serviceaccount.DefaultAPITokenMountPath }) {
			seen[c.Name] = append(seen[c.Name], "the token")
		}
		for _, mount := range c.VolumeMounts {
			volume := pod.Spec.Volumes[slices.IndexFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Name == mount.Name })]
			switch folder, isMask := strings.CutPrefix(mount.MountPath, "/host/var/lib/kubelet/"); {
			case volume.HostPath != nil && mount.ReadOnly:
				seen[c.Name] = append(seen[c.Name], volume.HostPath.Path)
			case volume.EmptyDir == nil:
				seen[c.Name] = append(seen[c.Name], mount.Name)
			case isMask:
				// A mask with no folder under it would keep the container from starting.
				_, err := os.Stat(path.Join(node.RootDir, folder))
				e.Must(err)
			}
		}
	}
	if diff := cmp.Diff(map[string][]string{"agent": {"the token", "/sys"}, "relay": {"/var/lib/kubelet"}}, seen); diff != "" {
		t.Error(diff)
	}
}

func TestInstalledOptionalPartsEvictNothing(t *testing.T) {
	t.Parallel()
	e := installed.Join(t)
	for _, component := range []string{"agent", "guard"} {
		pod := objects.Pod(component, shippedPod(e, component))
		pod.Namespace = metav1.NamespaceSystem
		e.Must(e.Cluster.Objects.Create(e.Ctx, pod, client.DryRunAll))
		// A kubelet evicts for a critical pod whatever its policy.
		if *pod.Spec.PreemptionPolicy != v1.PreemptNever || kubetypes.IsCriticalPod(pod) {
			t.Errorf("the %s has priority %d and policy %s", component, *pod.Spec.Priority, *pod.Spec.PreemptionPolicy)
		}
	}
}

func TestInstalledAgentSkipsNodesThatRunNoDaemonSet(t *testing.T) {
	t.Parallel()
	affinity := nodeaffinity.GetRequiredNodeAffinity(objects.Pod("agent", shippedPod(installed.Join(t), "agent")))
	for label, want := range map[[2]string]bool{
		{"eks.amazonaws.com/compute-type", "fargate"}: false,
		{"type", "virtual-kubelet"}:                   false,
		{"eks.amazonaws.com/compute-type", "auto"}:    true,
		{"type", "gpu"}:                               true,
	} {
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1.LabelOSStable: "linux", label[0]: label[1]}}}
		if got, err := affinity.Match(node); got != want || err != nil {
			t.Errorf("on a node with %v: got %v, %v", label, got, err)
		}
	}
}

func TestInstalledAccountsLackDangerousRights(t *testing.T) {
	t.Parallel()
	e := installed.Join(t)
	const webhooks = "admissionregistration.k8s.io"
	for component, allowed := range map[string]authorizationv1.ResourceAttributes{
		"scheduler": {Verb: "create", Resource: "pods", Subresource: "binding"},
		"agent":     {Verb: "get", Resource: "nodes", Subresource: "configz"},
		"guard":     {Verb: "update", Resource: "secrets", Namespace: "kube-system", Name: names.Guard},
	} {
		may := func(attributes authorizationv1.ResourceAttributes) bool {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User:               "system:serviceaccount:kube-system:headroom-" + component,
				Groups:             []string{"system:authenticated", "system:serviceaccounts", "system:serviceaccounts:kube-system"},
				ResourceAttributes: &attributes,
			}}
			e.Must(e.Cluster.Objects.Create(e.Ctx, review))
			return review.Status.Allowed
		}
		if !may(allowed) {
			t.Errorf("the %s may not %v", component, allowed)
		}
		for _, denied := range []authorizationv1.ResourceAttributes{
			{Verb: "get", Resource: "nodes", Subresource: "proxy"},
			{Verb: "get", Resource: "nodes", Subresource: "pods"},
			{Verb: "patch", Resource: "nodes"},
			{Verb: "create", Resource: "pods", Namespace: "kube-system"},
			{Verb: "patch", Resource: "pods", Namespace: "default"},
			{Verb: "get", Resource: "secrets", Namespace: "kube-system", Name: "other"},
			{Verb: "get", Resource: "secrets", Namespace: "default", Name: names.Guard},
			{Verb: "list", Resource: "secrets", Namespace: "kube-system"},
			{Verb: "create", Resource: "secrets", Namespace: "kube-system"},
			{Verb: "update", Group: webhooks, Resource: "mutatingwebhookconfigurations", Name: "other"},
			{Verb: "update", Group: webhooks, Resource: "validatingwebhookconfigurations", Name: "other"},
			{Verb: "create", Group: webhooks, Resource: "mutatingwebhookconfigurations"},
			{Verb: "update", Group: "coordination.k8s.io", Resource: "leases", Namespace: "kube-system", Name: "kube-controller-manager"},
		} {
			// An admission policy, which has a test of its own, holds the guard to dry runs.
			dryRunsOnly := component == "guard" && denied.Verb == "create" && denied.Resource == "pods"
			if may(denied) && !dryRunsOnly {
				t.Errorf("the %s may %v", component, denied)
			}
		}
	}
}

func TestInstalledAgentWritesOnlyForItsNode(t *testing.T) {
	t.Parallel()
	e := installed.Join(t)
	mine, other := e.BareNode(e.Namespace+"-mine", "").Name, e.BareNode(e.Namespace+"-other", "").Name
	agentOf := func(node string) client.Client {
		kubeconfig, err := e.Cluster.ServiceAccountKubeconfig(e.Ctx, metav1.NamespaceSystem, "headroom-agent", node)
		e.Must(err)
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
		e.Must(err)
		scheme := runtime.NewScheme()
		e.Must(errors.Join(v1alpha1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme)))
		agent, err := client.New(config, client.Options{Scheme: scheme, Log: klog.Background()})
		e.Must(err)
		return agent
	}
	facts := func(node string) *v1alpha1.NodeFacts {
		return &v1alpha1.NodeFacts{ObjectMeta: metav1.ObjectMeta{Name: node}, Spec: v1alpha1.NodeFactsSpec{Kubelet: v1alpha1.KubeletSettings{
			TopologyManagerPolicy: "none", TopologyManagerScope: "container", CPUManagerPolicy: "none", MemoryManagerPolicy: "None",
		}}}
	}
	lease := func(name, holder string) *coordinationv1.Lease {
		return &coordinationv1.Lease{
			ObjectMeta: metav1.ObjectMeta{Namespace: v1.NamespaceNodeLease, Name: name, Labels: map[string]string{names.AgentLeaseLabel: "true"}},
			Spec:       coordinationv1.LeaseSpec{HolderIdentity: &holder},
		}
	}
	refused := func(err error) error {
		if !apierrors.IsForbidden(err) || !strings.Contains(err.Error(), "ValidatingAdmissionPolicy 'headroom-agent'") {
			return fmt.Errorf("got %v, want the policy's refusal", err) //nolint:errorlint // it may be nil
		}
		return nil
	}
	agent, neighbour := agentOf(mine), agentOf(other)
	e.Eventually("another node's facts to be refused", func() error { return refused(agent.Create(e.Ctx, facts(other), client.DryRunAll)) })

	otherFacts, otherLease, kubeletLease := facts(other), lease("headroom-agent-"+other, other), lease(mine, mine)
	kubeletLease.Labels = nil
	e.Create(kubeletLease)
	e.Must(errors.Join(neighbour.Create(e.Ctx, otherFacts), neighbour.Create(e.Ctx, otherLease)))
	takenLease := otherLease.DeepCopy()
	takenLease.Spec.HolderIdentity = &mine
	for what, err := range map[string]error{
		"changing another node's facts":         agent.Update(e.Ctx, otherFacts),
		"taking another agent's Lease":          agent.Update(e.Ctx, takenLease),
		"deleting another agent's Lease":        agent.Delete(e.Ctx, otherLease),
		"vouching for another node":             agent.Create(e.Ctx, lease("headroom-agent-"+mine, other)),
		"taking the name of a future Lease":     agent.Create(e.Ctx, lease("future-node", mine)),
		"deleting its kubelet's Lease":          agent.Delete(e.Ctx, kubeletLease),
		"writing with a token that has no node": agentOf("").Create(e.Ctx, facts(mine)),
	} {
		if err := refused(err); err != nil {
			t.Errorf("%s: %v", what, err)
		}
	}
	e.Must(errors.Join(neighbour.Update(e.Ctx, otherFacts), neighbour.Update(e.Ctx, otherLease), neighbour.Delete(e.Ctx, otherLease)))

	long := e.BareNode(e.Namespace+"-long", "")
	long.ObjectMeta = metav1.ObjectMeta{Name: strings.Repeat("n", 250)}
	e.Create(long)
	e.Must(agentOf(long.Name).Create(e.Ctx, lease(("headroom-agent-" + long.Name)[:236]+"-0123456789abcdef", long.Name)))
}
