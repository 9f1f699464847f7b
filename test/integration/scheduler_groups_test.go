package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// withGroups serves pod groups. Its scheduler is given no feature gate, and must find that out for itself.
var withGroups = &harness.Shared{
	Options: cluster.Options{APIServerArgs: []string{"--feature-gates=GenericWorkload=true", "--runtime-config=scheduling.k8s.io/v1beta1=true"}},
	Setup: func(ctx context.Context, c *cluster.Cluster) error {
		if err := c.InstallFactsCRD(ctx); err != nil {
			return err
		}
		_, err := c.StartScheduler(ctx, cluster.SchedulerOptions{Args: cluster.LongLease()})
		return err
	},
}

func reportingNode(e *harness.Env, kubelet func(*cluster.KubeletConfig)) *cluster.Node {
	e.T.Helper()
	node := e.Node(cluster.NodeOptions{Kubelet: kubelet})
	e.Agent(node, cluster.AgentOptions{})
	awaitZones(e)
	return node
}

func createGang(e *harness.Env, size int, priorityClass string) *schedulingv1beta1.PodGroup {
	e.T.Helper()
	group := &schedulingv1beta1.PodGroup{ObjectMeta: metav1.ObjectMeta{Name: "train"}}
	group.Spec.SchedulingPolicy.Gang = &schedulingv1beta1.GangSchedulingPolicy{MinCount: int32(size)}
	group.Spec.PriorityClassName = priorityClass
	e.Create(group)
	return group
}

// addMember creates the pod train-INDEX, with exclusive CPUs.
func addMember(e *harness.Env, group *schedulingv1beta1.PodGroup, index, cpus int) {
	e.T.Helper()
	pod := objects.Pod(group.Name, zonedSpec(e, cpus))
	pod.Name = fmt.Sprint(group.Name, "-", index)
	pod.Spec.SchedulingGroup, pod.Spec.PriorityClassName = &v1.PodSchedulingGroup{PodGroupName: &group.Name}, group.Spec.PriorityClassName
	e.Create(pod)
}

// The node has 14 CPUs for three members of 4, but each zone of 7 holds only one.
func TestAGangThatZonesCannotHoldWaitsWholeAndNamesTheMember(t *testing.T) {
	t.Parallel()
	e := withGroups.Join(t)
	node := reportingNode(e, cluster.SingleNUMANode)
	group := createGang(e, 3, "")
	addMember(e, group, 0, 4)
	addMember(e, group, 1, 4)
	adminOf(e).says(1, "why train-0", "needs 3 members at once, and only 2 exist")
	addMember(e, group, 2, 4)

	const member = "Member train-2 has no node beside the 2 that would have one."
	shortage := zoneShortage(4, 3, 0, node)
	e.Eventually("the group's condition to name the member", func() error {
		e.Get(group)
		condition := meta.FindStatusCondition(group.Status.Conditions, schedulingv1beta1.PodGroupInitiallyScheduled)
		if condition == nil || !strings.Contains(condition.Message, member) || !strings.Contains(condition.Message, shortage) {
			return fmt.Errorf("it is %+v", condition)
		}
		return nil
	})
	waitForPodEvent(e, "train-2", "Explained", shortage)
	e.WaitHeld("train", 3, ".")
	adminOf(e).says(1, "why train-0", member, shortage)

	e.Agent(e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode}), cluster.AgentOptions{})
	e.WaitRunning("train", 3)
	e.ExpectRejections(0)
}

// Each zone has a pod of 3 CPUs and one of 1. By the totals one victim would do, but each member needs its own zone cleared of the 3.
func TestAGangPreemptsWhatItsZonesNeedAndNoMore(t *testing.T) {
	t.Parallel()
	e := withGroups.Join(t)
	node := reportingNode(e, cluster.SingleNUMANode)
	// The filler sends the second pair to the second zone.
	e.Resident("large-0", node, objects.Guaranteed("cpu=3"))
	e.Resident("small-0", node, objects.Guaranteed("cpu=1"))
	filler := e.Resident("filler", node, objects.Guaranteed("cpu=3"))
	e.Resident("large-1", node, objects.Guaranteed("cpu=3"))
	e.Resident("small-1", node, objects.Guaranteed("cpu=1"))
	e.Delete(filler)
	e.WaitGone("filler")

	group := createGang(e, 2, highPriority(e, "train"))
	addMember(e, group, 0, 5)
	addMember(e, group, 1, 5)
	e.WaitRunning("train", 2)
	e.WaitRunning("small-0", 1)
	e.WaitRunning("small-1", 1)
	if evicted := preempted(e); evicted != 2 {
		t.Errorf("%d pods were preempted, want 2", evicted)
	}
	e.ExpectRejections(0)
}

func TestAGangEvictsNobodyIfZonesCouldNeverHoldIt(t *testing.T) {
	t.Parallel()
	e := withGroups.Join(t)
	e.Resident("low", reportingNode(e, cluster.SingleNUMANode), objects.Guaranteed("cpu=3"))
	group := createGang(e, 3, highPriority(e, "train"))
	for i := range 3 {
		addMember(e, group, i, 4)
	}
	e.WaitHeld("train", 2, "Member train-2 .* pod group preemption")
	if evicted := preempted(e); evicted != 0 || !objects.Running(e.Pods("low")[0]) {
		t.Errorf("%d pods were preempted", evicted)
	}
}

// Only the first zone can hold the large member, and the kubelet would put the small one there if that came first.
func TestMembersWhoseOrderMattersReachTheirNodeInTurn(t *testing.T) {
	t.Parallel()
	e := withGroups.Join(t)
	reportingNode(e, func(k *cluster.KubeletConfig) {
		cluster.SingleNUMANode(k)
		k.ReservedSystemCPUs = "4,12"
	})
	group := createGang(e, 2, "")
	addMember(e, group, 0, 7)
	addMember(e, group, 1, 2)
	e.WaitRunning("train", 2)
	e.ExpectRejections(0)
}

// The stock scheduler puts each victim's replacement into the room that was free all along, which the gang needs too.
func TestAGangThatTheStockSchedulerUndoesStopsEvicting(t *testing.T) {
	t.Parallel()
	e := withGroups.Join(t)
	e.StockScheduler(cluster.SchedulerOptions{})
	web := startRefiller(e)
	group := createGang(e, 2, highPriority(e, "train"))
	addMember(e, group, 0, 5)
	addMember(e, group, 1, 5)
	web.expectGivingUp("train")
}
