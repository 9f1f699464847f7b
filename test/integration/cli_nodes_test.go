package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// Allocatable does not fall when a pod takes hugepages, an SR-IOV function and an accelerator. What is free does.
func TestCLIShowsWhatIsReallyFree(t *testing.T) {
	u := newCLIUser(t)
	nodes := u.Nodes(
		cluster.NodeOptions{Kubelet: cluster.SingleNUMANode,
			Devices:    []cluster.Devices{cluster.DevicesIn("example.com/sriov", 0, 0, 1, 1), cluster.DevicesIn("example.com/accelerator", 0)},
			StaticPods: []*v1.Pod{objects.HiddenPod("probe", objects.Burstable("cpu=500m"))}},
		cluster.NodeOptions{Taints: []v1.Taint{{Key: "dedicated", Value: "db", Effect: v1.TaintEffectNoSchedule}}})
	u.Agent(nodes[0], cluster.AgentOptions{})
	u.Resident("du", nodes[0], objects.Guaranteed("cpu=4 memory=2Gi hugepages-1Gi=4Gi example.com/sriov=1 example.com/accelerator=1"))
	own := harness.NodeLabel + "=" + u.Namespace

	var result answer.Nodes
	u.Eventually("the hidden pod to show", func() error {
		if result = cliAnswer[answer.Nodes](u, "nodes", "-l", own, "--zones", "--pods"); result.Nodes[0].HiddenStaticPods != 1 {
			return fmt.Errorf("the node is %+v", result.Nodes[0])
		}
		return nil
	})
	busy, tainted := result.Nodes[0], result.Nodes[1]
	for name, want := range map[string]string{
		"cpu": "14 4500m 9500m", "hugepages-1Gi": "8Gi 4Gi 4Gi", "example.com/sriov": "4 1 3", "example.com/accelerator": "1 1 0",
	} {
		cliExpect(u, name, cliAccount(busy.Resources, name), want)
	}
	cliExpect(u, "all hugepages", cliAccount(result.Totals, "hugepages-1Gi"), "16Gi 4Gi 12Gi")
	if len(busy.Zones) != 2 || len(busy.Pods) != 2 {
		t.Fatalf("want 2 zones and 2 pods: %+v", busy)
	}
	cliExpect(u, "cpu of zone 0", cliAccount(busy.Zones[0].Resources, "cpu"), "7 4 2500m")
	cliExpect(u, "hugepages of zone 0", cliAccount(busy.Zones[0].Resources, "hugepages-1Gi"), "4Gi 4Gi 0")
	cliExpect(u, "hugepages of zone 1", cliAccount(busy.Zones[1].Resources, "hugepages-1Gi"), "4Gi 0 4Gi")
	cliExpect(u, "the second pod is hidden", busy.Pods[1].Hidden, true)
	cliExpect(u, "the taints", fmt.Sprint(tainted.Taints), "[dedicated=db:NoSchedule]")
	cliExpect(u, "zones with no agent are unknown", tainted.Zones == nil && tainted.ZonesUnknown != "", true)

	u.says(0, "nodes -l "+own+" --zones --pods", "hugepages-1Gi 8Gi 4Gi 4Gi █████░░░░░ 50%", "taint dedicated=db:NoSchedule", "static, hidden from the API")
	u.says(0, "nodes "+nodes[0].Name+" -o yaml", "free: 9500m")
	u.says(0, "-o wide", "node/"+nodes[0].Name+": the API does not show the room taken by 1 static pod")
	u.says(2, "nodes no-such-node", `there is no node "no-such-node"`)

	// The node has 9.5 CPUs free, but 3 in one zone and 7 in the other.
	wide := objects.Deployment("wide", 2, u.Spec(objects.Guaranteed("cpu=4")))
	u.says(1, "fit -f "+u.file(wide), "1 of 2 replicas would run", "autoscaler will not add a node")
	u.Create(wide)
	u.WaitRunning("wide", 1)
	u.WaitHeld("wide", 1, "zone")
	held := u.finding("deployment/wide", answer.Unschedulable, 1)
	cliExpect(u, "the hold is unseen by an autoscaler", held.Obstacles.UnseenByAutoscaler, true)
	u.says(1, "why deployment/wide", "zone", "A cluster autoscaler will not see this hold")
}

func TestCLIAnswersAUserOfOneNamespace(t *testing.T) {
	admin := newCLIUser(t)
	node := admin.Node(cluster.NodeOptions{})
	quota := objects.Quota("team", "requests.cpu=30")
	admin.Create(quota, &v1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "dev"}}, &rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "dev"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "view"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Name: "dev", Namespace: admin.Namespace}},
	}, objects.Deployment("web", 2, admin.Spec(objects.Burstable("cpu=10"))))
	admin.waitReady("web", 1)
	admin.WaitHeld("web", 1, "cpu")
	admin.waitUsed(quota, v1.ResourceRequestsCPU, "20")

	u := admin
	var err error
	u.kubeconfig, err = u.Cluster.ServiceAccountKubeconfig(u.Ctx, u.Namespace, "dev", "")
	u.Must(err)
	u.Eventually("the role to be in force", func() error {
		if missing := cliAnswer[answer.Quotas](u, "quota").Missing; len(missing) > 0 {
			return fmt.Errorf("%v is missing", missing)
		}
		return nil
	})

	nodes := cliAnswer[answer.Nodes](u, "nodes")
	if len(nodes.Nodes) != 1 || nodes.Nodes[0].Name != node.Name {
		t.Fatalf("want the one node that the user's pod is on: %+v", nodes)
	}
	cliExpect(u, "cpu", cliAccount(nodes.Nodes[0].Resources, "cpu"), "<nil> <nil> <nil>")
	for _, resource := range []string{"nodes", "pods"} {
		cliExpect(u, resource+" are missing", slices.ContainsFunc(nodes.Missing, func(g answer.Gap) bool { return g.Resource == resource }), true)
	}
	u.says(0, "nodes", "cpu unknown at least 10 unknown", "This answer is partial")
	u.says(0, "", "deployment/web in "+u.Namespace+": 1 pod is Pending", "nodes across the cluster")
	u.says(0, "quota -A", "requests.cpu 30 20 10", "resourcequotas across the cluster")
	u.says(1, "why deployment/web", "The scheduler headroom last said", "Insufficient cpu", "This answer is partial")
	u.says(2, "fit -f "+u.file(objects.Deployment("small", 1, u.Spec())), "may or may not fit", "nodes across the cluster")
	u.says(1, "fit deployment/web --replicas 4", "does not fit", "the least that would do is 40")
	u.says(2, "why deployment/coredns -n kube-system", "forbidden")
}

// The other tests run the plugin in their own process.
func TestCLIRunsAsAProgram(t *testing.T) {
	u := newCLIUser(t)
	u.Create(objects.Pod("nowhere", u.Spec()))
	for _, c := range []struct {
		args, want string
		code       int
	}{
		{"why nowhere", "not healthy", 1},
		{"why nothing", "not found", 2},
		{"quota", "no ResourceQuota", 0},
		{"__complete why now", "nowhere", 0},
	} {
		args := strings.Fields(c.args)
		out, code := u.Plugin(slices.Insert(args, 1, "--namespace="+u.Namespace)...)
		if code != c.code || !strings.Contains(out.Stdout+out.Stderr, c.want) {
			t.Errorf("%s exits %d with %+v, want %d and %q", c.args, code, out, c.code, c.want)
		}
	}
}
