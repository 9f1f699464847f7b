package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// places waits until the agents have reported that many pods, and returns where each app's pod is.
func (u cliUser) places(pods int) (byApp map[string]string) {
	u.T.Helper()
	running := u.WaitRunning("", pods)
	u.Eventually("the agents to report every pod", func() error {
		byApp = map[string]string{}
		for _, node := range cliAnswer[answer.Nodes](u, "nodes", "--pods", "-l", harness.NodeLabel+"="+u.Namespace).Nodes {
			for _, holder := range node.Pods {
				i := slices.IndexFunc(running, func(pod *v1.Pod) bool { return pod.Name == holder.Name })
				if i < 0 || len(holder.Zones) != 1 {
					return fmt.Errorf("%s has %+v", node.Name, holder)
				}
				byApp[running[i].Labels[objects.AppLabel]] = fmt.Sprint(answer.Place{Node: node.Name, Zones: holder.Zones[0].IDs})
			}
		}
		return nil
	})
	return byApp
}

// forbidEviction waits until a budget keeps the one pod of an app.
func (u cliUser) forbidEviction(app string) {
	u.T.Helper()
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: policyv1.PodDisruptionBudgetSpec{
		MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{objects.AppLabel: app}}}}
	u.Create(budget)
	u.Eventually("the budget to count its pod", func() error {
		if u.Get(budget); budget.Status.CurrentHealthy != 1 {
			return fmt.Errorf("its status is %+v", budget.Status)
		}
		return nil
	})
}

// followMoves does what "why" says for the pod "large", and checks that each pod ends where it said.
func (u cliUser) followMoves(running int, wantMoved ...string) {
	u.T.Helper()
	u.WaitHeld("large", 1, "")
	u.places(running)
	u.says(1, "why large", "It would run on")
	f := u.finding("large", answer.Unschedulable, 1)
	if f.Room == nil {
		u.T.Fatalf("no moves are advised: %+v", f)
	}
	var moved []string
	for _, move := range f.Room.Moves {
		moved = append(moved, move.Owner.Name)
	}
	cliExpect(u, "what moves", fmt.Sprint(moved), fmt.Sprint(wantMoved))
	for _, step := range f.Next {
		if strings.HasPrefix(step.Text, "Wait until") {
			for _, move := range f.Room.Moves {
				u.WaitPods(move.Owner.Name, 1, "placed anew", func(pod *v1.Pod) bool { return pod.Spec.NodeName == move.To.Node })
			}
		}
		u.runStep(step.Step)
	}
	u.WaitRunning("large", 1)
	after := u.places(running + 1)
	cliExpect(u, "the place of the large pod", after["large"], fmt.Sprint(f.Room.Place))
	for _, move := range f.Room.Moves {
		cliExpect(u, "the place of "+move.Owner.Name, after[move.Owner.Name], fmt.Sprint(move.To))
	}
	u.ExpectRejections(0)
}

func TestCLIMovesMakeRoomOnAnotherNode(t *testing.T) {
	u := newCLIUser(t)
	gpu := u.Namespace + ".example.com/gpu"
	devices := []cluster.Devices{cluster.DevicesIn(v1.ResourceName(gpu), 0, 0, 0, 0, 1, 1, 1, 1)}
	spec := func(cpus, gpus int) v1.PodSpec {
		return u.Spec(objects.Guaranteed(fmt.Sprintf("cpu=%d %s=%d", cpus, gpu, gpus)))
	}
	first := u.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode, Devices: devices})
	u.Agent(first, cluster.AgentOptions{})
	// Zone 0 gets "web" and "db". Zone 1 gets "pinned", whose replacement would name the same node.
	u.Create(objects.Deployment("web", 1, spec(4, 1)))
	u.WaitRunning("web", 1)
	u.Create(objects.StatefulSet("db", 1, spec(3, 1)))
	u.WaitRunning("db", 1)
	pinned := spec(1, 1)
	pinned.NodeName = first.Name
	u.Create(objects.Deployment("pinned", 1, pinned))
	u.WaitRunning("pinned", 1)

	// On the second node, a bare pod and one under a budget each break a zone.
	second := u.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode, Devices: devices})
	u.Agent(second, cluster.AgentOptions{})
	u.Resident("bare", second, objects.Guaranteed("cpu=1 "+gpu+"=3"))
	u.Kubectl("cordon", first.Name)
	u.Create(objects.Deployment("guarded", 1, spec(1, 2)))
	u.waitReady("guarded", 1)
	u.Kubectl("uncordon", first.Name)
	u.forbidEviction("guarded")

	u.Create(objects.Pod("large", spec(2, 4)))
	u.Eventually("the metrics to show the broken zones", func() error {
		labels := cluster.Labels{"resource": gpu}
		got := fmt.Sprint(u.Metric(sharedScheduler, "headroom_largest_pod", labels), u.Metric(sharedScheduler, "headroom_free_devices", labels),
			u.Metric(sharedScheduler, "headroom_unusable_devices", cluster.Labels{"resource": gpu, "pod_size": "1"}),
			u.Metric(sharedScheduler, "headroom_unusable_devices", cluster.Labels{"resource": gpu, "pod_size": "4"}))
		if want := "3 8 2 8"; got != want {
			return fmt.Errorf("they are %s, want %s", got, want)
		}
		return nil
	})
	u.followMoves(5, "web", "db")
}

// The kubelet fills zone 0 first, so only the pod of zone 1 can be moved to the other zone, though it is the larger.
func TestCLIMovesMakeRoomWithinANode(t *testing.T) {
	u := newCLIUser(t)
	node := u.Node(zonedNode)
	u.Agent(node, cluster.AgentOptions{})
	u.Create(objects.Deployment("small", 1, zonedSpec(u.Env, 2)))
	u.WaitRunning("small", 1)
	filler := u.Resident("filler", node, objects.Guaranteed("cpu=5"))
	u.Create(objects.Deployment("medium", 1, zonedSpec(u.Env, 3)))
	u.places(3)
	u.Delete(filler)
	u.WaitGone("filler")

	u.Create(objects.Pod("large", zonedSpec(u.Env, 7)))
	u.followMoves(2, "medium")
}
