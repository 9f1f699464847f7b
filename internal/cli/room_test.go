package cli

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

// brokenUp is a node "a" with two zones of 8 CPUs. The pod "small" holds 2 in zone 0 and "large" 3 in zone 1, so that
// "held", which needs 7, has no place. A plain node "b" has 3 CPUs.
type brokenUp struct {
	held, small, large *v1.Pod
	a, b               *v1.Node
	facts              *v1alpha1.NodeFacts
	more               []runtime.Object
	forbidden          []string
}

func ours(name, limits string) *v1.Pod {
	pod := apistub.Pod(name, objects.Guaranteed(limits))
	pod.Spec.SchedulerName = names.Scheduler
	return pod
}

func newBrokenUp() *brokenUp {
	c := &brokenUp{held: apistub.Held(ours("held", "cpu=7"), "no zone"), a: apistub.Node("a", "cpu=16"), b: apistub.Node("b", "cpu=3"),
		facts: objects.ZonedFacts("a", 8, 8)}
	c.small, c.large = c.replica("small", "cpu=2", "a"), c.replica("large", "cpu=3", "a")
	objects.Pin(c.facts, c.small, "0-1")
	objects.Pin(c.facts, c.large, "8-10")
	return c
}

// replica adds a running pod with a ReplicaSet of its own.
func (c *brokenUp) replica(name, limits, node string) *v1.Pod {
	pod := apistub.Running(ours(name, limits), node)
	c.more = append(c.more, pod)
	c.own(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Name: name}}, pod)
	return pod
}

func (c *brokenUp) own(owner runtime.Object, pod *v1.Pod) {
	apistub.Own(owner, pod)
	c.more = append(c.more, owner)
}

// budget covers the pods of one name or, given none, all of them.
func (c *brokenUp) budget(app string, allowed int32) {
	selector := &metav1.LabelSelector{}
	if app != "" {
		selector.MatchLabels = map[string]string{objects.AppLabel: app}
	}
	c.more = append(c.more, &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("budget-", len(c.more))},
		Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector}, Status: policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed}})
}

func (c *brokenUp) job(pod *v1.Pod, backoffLimit int32) {
	pod.Spec.RestartPolicy = v1.RestartPolicyNever
	c.own(&batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Spec: batchv1.JobSpec{BackoffLimit: &backoffLimit}}, pod)
}

// member makes a pod the one of that ordinal in a StatefulSet, which has no other.
func (c *brokenUp) member(pod *v1.Pod, ordinal int, policy appsv1.PodManagementPolicyType) {
	set := objects.StatefulSet(pod.Name, 2, v1.PodSpec{})
	set.Spec.PodManagementPolicy, pod.Name = policy, fmt.Sprint(pod.Name, "-", ordinal)
	c.own(set, pod)
}

func (c *brokenUp) serve(t *testing.T) (kubeconfig string) {
	server := apistub.New(t, append(c.more, c.held, c.a, c.b, c.facts, objects.AgentLease("a"))...)
	server.Forbid(c.forbidden...)
	return server.Kubeconfig()
}

// says checks that a command prints each phrase, however that is spaced, and in that order.
func says(t *testing.T, kubeconfig, command string, phrases ...string) {
	t.Helper()
	stdout, stderr, _ := run(t, kubeconfig, strings.Fields(command)...)
	t.Logf("$ kubectl headroom %s\n%s%s", command, stdout, stderr)
	rest := strings.Join(strings.Fields(stdout+stderr), " ")
	for _, phrase := range phrases {
		var found bool
		if _, rest, found = strings.Cut(rest, phrase); !found {
			t.Fatalf("%q is missing, or out of order", phrase)
		}
	}
}

func TestWhyNamesThePodsToMove(t *testing.T) {
	const small, large, none = "small to b", "large to b", ""
	noOtherNode := func(c *brokenUp) { c.b.Spec.Unschedulable = true }
	for name, tc := range map[string]struct {
		change func(*brokenUp)
		want   string
	}{
		"the smaller pod":        {func(*brokenUp) {}, small},
		"the lower priority":     {func(c *brokenUp) { c.small.Spec.Priority = new(int32(5)) }, large},
		"a service, no job":      {func(c *brokenUp) { c.job(c.small, 6) }, large},
		"a job if it must be":    {func(c *brokenUp) { c.job(c.small, 6); c.budget("large", 0) }, small},
		"no job that would fail": {func(c *brokenUp) { c.job(c.small, 0); c.budget("large", 0) }, none},
		"no scratch data": {func(c *brokenUp) {
			c.small.Spec.Volumes = []v1.Volume{{Name: "tmp", VolumeSource: v1.VolumeSource{EmptyDir: &v1.EmptyDirVolumeSource{}}}}
		}, large},
		"the first of a StatefulSet":     {func(c *brokenUp) { c.member(c.small, 0, appsv1.OrderedReadyPodManagement) }, "small-0 to b"},
		"none behind an unready one":     {func(c *brokenUp) { c.member(c.small, 1, appsv1.OrderedReadyPodManagement) }, large},
		"any of a parallel set":          {func(c *brokenUp) { c.member(c.small, 1, appsv1.ParallelPodManagement) }, "small-1 to b"},
		"no bare pod":                    {func(c *brokenUp) { c.small.OwnerReferences = nil }, large},
		"no made-up controller":          {func(c *brokenUp) { c.small.OwnerReferences[0].UID = "other" }, large},
		"no daemon":                      {func(c *brokenUp) { c.own(objects.DaemonSet("small", v1.PodSpec{}), c.small) }, large},
		"no pod that asks to stay":       {func(c *brokenUp) { c.small.Annotations = map[string]string{"karpenter.sh/do-not-disrupt": "true"} }, large},
		"no pod of an unknown scheduler": {func(c *brokenUp) { c.small.Spec.SchedulerName = "volcano" }, large},
		"no pod that tolerates the cordon and would come back": {func(c *brokenUp) {
			c.small.Spec.Tolerations, c.small.Spec.NodeSelector = []v1.Toleration{{Operator: v1.TolerationOpExists}}, c.a.Labels
		}, large},
		"a spent budget":         {func(c *brokenUp) { c.budget("small", 0) }, large},
		"a budget with room":     {func(c *brokenUp) { c.budget("small", 1) }, small},
		"two budgets on one pod": {func(c *brokenUp) { c.budget("small", 1); c.budget("", 1) }, large},
		"a namespace over quota": {func(c *brokenUp) { c.more = append(c.more, apistub.Quota("q", "pods=1", "pods=3")) }, none},
		"budgets unread":         {func(c *brokenUp) { c.forbidden = []string{"poddisruptionbudgets"} }, none},
		// The kubelet fills zone 0 first, so "small" would come back to the room that it left.
		"within the node":      {noOtherNode, "large to a[0]"},
		"not even within it":   {func(c *brokenUp) { noOtherNode(c); c.budget("large", 0) }, none},
		"a pod that is going":  {func(c *brokenUp) { c.small.DeletionTimestamp = new(metav1.NewTime(time.Now().Add(time.Minute))) }, none},
		"larger than any zone": {func(c *brokenUp) { c.held = apistub.Held(ours("held", "cpu=9"), "no zone") }, none},
		"no pod that the stock scheduler may send to a rejection": {func(c *brokenUp) {
			c.small.Spec.SchedulerName, c.b = v1.DefaultSchedulerName, apistub.Node("b", "cpu=2")
			c.more = append(c.more, objects.ZonedFacts("b", 1, 1), objects.AgentLease("b"))
		}, "large to a[0]"},
	} {
		t.Run(name, func(t *testing.T) {
			c := newBrokenUp()
			tc.change(c)
			why := answerOf[answer.Why](t, c.serve(t), ExitNo, "why", "held")
			var moves []string
			if room := why.Findings[0].Room; room != nil {
				for _, move := range room.Moves {
					moves = append(moves, strings.TrimSuffix(fmt.Sprint(move.Pod.Name, " to ", move.To.Node, move.To.Zones), "[]"))
				}
			}
			if got := strings.Join(moves, ", "); got != tc.want {
				t.Errorf("the moves are %q, want %q", got, tc.want)
			}
		})
	}
}

func TestOneBudgetLimitsAllTheMovesTogether(t *testing.T) {
	for allowed, want := range map[int32]bool{1: false, 2: true} {
		c := newBrokenUp()
		c.large.OwnerReferences, c.b = nil, apistub.Node("b", "cpu=4")
		objects.Pin(c.facts, c.replica("third", "cpu=2", "a"), "2-3")
		c.budget("", allowed)
		if why := answerOf[answer.Why](t, c.serve(t), ExitNo, "why", "held"); (why.Findings[0].Room != nil) != want {
			t.Errorf("with %d disruptions allowed, the advice is %+v", allowed, why.Findings[0].Room)
		}
	}
}

func TestWhyPrintsTheMovesWithTheirCommands(t *testing.T) {
	says(t, newBrokenUp().serve(t), "why held", "It would run on a (zone 0) after 1 move:", "team small replicaset/small a (zone 0) b",
		"kubectl label pod/small headroom.internal/move=pod-small -n team", "kubectl drain a --pod-selector=headroom.internal/move=pod-small",
		"Wait until the replacement of small has a node", "kubectl uncordon a")
}

func TestNodesShowsTheZonesOfEachPod(t *testing.T) {
	c := newBrokenUp()
	objects.Pin(c.facts, c.replica("split", "cpu=3", "a"), "2-3,11")
	c.replica("shared", "cpu=500m", "a")
	says(t, c.serve(t), "nodes a --pods", "POD ZONE CPU", "small 0 2", "large 1 3", "split - 3", "pinned 0 2", "pinned 1 1", "shared - 500m")
}
