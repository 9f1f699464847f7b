package autoscalers

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

// Karpenter takes 100m and 10Mi off these, which leaves what the kubelet will report.
const instanceTypes = `[{
	"name": "` + instanceType + `", "architecture": "amd64", "operatingSystems": ["linux"],
	"resources": {"cpu": "14100m", "memory": "24486Mi"},
	"offerings": [{"Price": 1, "Requirements": [
		{"key": "karpenter.sh/capacity-type", "operator": "In", "values": ["on-demand"]},
		{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["a"]}
	]}]
}]`

const nodePool = `
apiVersion: karpenter.kwok.sh/v1alpha1
kind: KWOKNodeClass
metadata: {name: %[1]s}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata: {name: %[1]s}
spec:
  template:
    metadata:
      labels: {` + harness.NodeLabel + `: %[1]s}
    spec:
      nodeClassRef: {group: karpenter.kwok.sh, kind: KWOKNodeClass, name: %[1]s}
      requirements: [{key: kubernetes.io/os, operator: In, values: [linux]}]
  disruption:
    consolidationPolicy: WhenEmptyOrUnderutilized
    consolidateAfter: 0s
    budgets: [{nodes: 100%%}]
`

var nodeClaims = schema.GroupVersionResource{Group: "karpenter.sh", Version: "v1", Resource: "nodeclaims"}

// TestKarpenter runs Karpenter's own program, whose KWOK provider creates Node objects. The test gives each a kubelet.
func TestKarpenter(t *testing.T) {
	// Karpenter needs other versions of Kubernetes' libraries, and so has a module of its own.
	program := goInKarpenterModule(t, "tool", "-n", "kwok")
	source := goInKarpenterModule(t, "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/karpenter")

	e := harness.Own(t, cluster.Options{})
	for _, crds := range []string{"pkg/apis/crds", "kwok/apis/crds"} {
		_, err := e.Cluster.Apply(e.Ctx, filepath.Join(source, crds))
		e.Must(err)
	}
	typesFile, err := e.Cluster.WriteFile("instance-types.json", []byte(instanceTypes))
	e.Must(err)
	e.Adopt(e.Cluster.Run(e.Ctx, cluster.Command{Name: "karpenter", Path: program, Env: []string{"KUBECONFIG=" + e.Cluster.Kubeconfig}, Args: []string{
		"--disable-leader-election", "--metrics-port=0", "--health-probe-port=0", "--batch-max-duration=5s", "--instance-types-file-path=" + typesFile,
	}}))
	// Karpenter spares a node for 10 seconds after a pod was meant for it, looks every 10, and then confirms for 15.
	play(t, e, autoscaler{name: configv1.Karpenter, rights: []string{"placeholders.yaml", "node-labels.yaml"}, quiet: 45 * time.Second, manage: manageWithKarpenter})
}

func goInKarpenterModule(t *testing.T, args ...string) string {
	t.Helper()
	var problems strings.Builder
	command := exec.CommandContext(t.Context(), "go", args...)
	command.Dir, command.Stderr = "karpenter", &problems
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &problems)
	}
	return strings.TrimSpace(string(out))
}

func manageWithKarpenter(p *pool) {
	_, err := p.Cluster.ApplyYAML(p.Ctx, fmt.Sprintf(nodePool, p.Namespace))
	p.Must(err)
	p.T.Cleanup(func() {
		// Otherwise Karpenter would go on replacing the nodes that the end of the test takes away.
		pools := nodeClaims.GroupVersion().WithResource("nodepools")
		if err := p.Cluster.Dynamic.Resource(pools).Delete(context.Background(), p.Namespace, metav1.DeleteOptions{}); err != nil {
			p.T.Error(err)
		}
	})
	inPool := metav1.ListOptions{LabelSelector: "karpenter.sh/nodepool=" + p.Namespace}
	launched, booted := sets.New[types.UID](), sets.New[string]()
	follow := func(ctx context.Context) (bool, error) {
		claims, err := p.Cluster.Dynamic.Resource(nodeClaims).List(ctx, inPool)
		if err != nil {
			return false, err
		}
		staying := 0
		for _, claim := range claims.Items {
			if launched.Insert(claim.GetUID()); claim.GetDeletionTimestamp() == nil {
				staying++
			}
		}
		p.launched.Store(int32(launched.Len()))
		p.removed.Store(int32(launched.Len() - staying))

		nodes, err := p.Cluster.Client.CoreV1().Nodes().List(ctx, inPool)
		if err != nil {
			return false, err
		}
		gone := booted.Clone()
		for _, node := range nodes.Items {
			if gone.Delete(node.Name); !booted.Has(node.Name) {
				// A cloud's controller would give the node its address.
				address := fmt.Appendf(nil, `{"status":{"addresses":[{"type":%q,"address":"127.0.0.1"}]}}`, v1.NodeInternalIP)
				if _, err := p.Cluster.Client.CoreV1().Nodes().PatchStatus(ctx, node.Name, address); err != nil {
					return false, err
				}
				booted.Insert(node.Name)
				p.boot(node.Name)
			}
		}
		for name := range gone {
			if err := p.shutDown(ctx, name); err != nil {
				return false, err
			}
		}
		return false, nil
	}
	p.run(func(ctx context.Context) error { return wait.PollUntilContextCancel(ctx, time.Second, true, follow) })
}
