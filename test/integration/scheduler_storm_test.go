package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

// hiding is a node on which a static pod that the API never shows takes 12 of the 16 CPUs.
func hiding() cluster.NodeOptions {
	return cluster.NodeOptions{StaticPods: []*v1.Pod{objects.HiddenPod("infra", objects.Burstable("cpu=12"))}}
}

// backoffOf is a configuration with the given first wait.
func backoffOf(wait string) cluster.SchedulerOptions {
	return cluster.SchedulerOptions{Args: []string{"--leader-elect=false"},
		Config: "profiles: [{pluginConfig: [{name: RejectionBackoff, args: {initialBackoff: " + wait + "}}]}]"}
}

func expectNoMoreRejections(e *harness.Env, span time.Duration) {
	e.T.Helper()
	sofar := len(e.Rejections())
	e.Consistently(span, "no further rejection", func() error {
		if all := e.Rejections(); len(all) > sofar {
			return fmt.Errorf("%v", all[sofar:])
		}
		return nil
	})
}

func TestALostNodeAndASecondSchedulerEndInPendingPods(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	nodes := e.Nodes(cluster.NodeOptions{}, cluster.NodeOptions{})
	doomed, survivor := nodes[0], nodes[1]
	web := e.Spec(objects.Burstable("cpu=4"))
	web.Affinity = objects.Prefer(doomed.Name)
	web.Tolerations = []v1.Toleration{{Key: v1.TaintNodeUnreachable, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute, TolerationSeconds: new(int64(0))}}
	e.Create(objects.Deployment("web", 3, web))
	e.WaitRunning("web", 3)

	batch := e.Spec(objects.Burstable("cpu=7"))
	batch.SchedulerName, batch.NodeSelector[v1.LabelHostname] = v1.DefaultSchedulerName, survivor.Name
	filler := objects.Deployment("batch", 2, batch)
	e.Create(filler)
	e.WaitRunning("batch", 2)
	e.Must(doomed.Lose(e.Ctx))
	e.WaitHeld("web", 3, `needs 4 cpu \(the most free is 2, on `+survivor.Name+`\).* `+doomed.Name+` could run it, but is lost; the room there is held by web-`)

	e.Delete(filler)
	e.WaitRunning("web", 3)
	e.ExpectRejections(0)
}

func TestTwoSchedulersRacingForTheSameRoomCauseNoStorm(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	e.Node(cluster.NodeOptions{})
	ours, theirs := e.Spec(objects.Burstable("cpu=2")), e.Spec(objects.Burstable("cpu=2"))
	theirs.SchedulerName = v1.DefaultSchedulerName
	rival := objects.Deployment("theirs", 8, theirs)
	e.Create(objects.Deployment("ours", 8, ours), rival)
	e.WaitPods("", 8, "running", objects.Running)
	e.WaitHeld("", 8, `cpu`)
	expectNoMoreRejections(e, 2*time.Second)
	e.Delete(rival)
	e.WaitRunning("ours", 8)
}

func TestALessonEndsTheStormOfEachController(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	e.Node(hiding())
	big := e.Spec(objects.Burstable("cpu=6"))
	// A StatefulSet deletes its failed pod at once, and makes the next under the same name.
	e.Create(objects.StatefulSet("db", 1, big))
	const quoted = `rejected a pod like this with OutOfcpu: "Node didn't have enough resource: cpu, requested: 6000, used: 12000, capacity: 16000"`
	e.WaitHeld("db", 1, quoted+`.*needs 6 cpu; the most free is 4`)

	// The shortfall is the node's, so it spares other workloads their first rejection, and leaves the rest of the room in use.
	e.Create(objects.Deployment("web", 3, big), objects.DaemonSet("daemon", big), objects.Deployment("small", 2, e.Spec(objects.Burstable("cpu=3"))))
	e.WaitRunning("small", 1)
	e.WaitHeld("", 6, `OutOfcpu`)
	e.ExpectRejections(3)
}

func TestALessonEndsWhenALargeEnoughPodLeaves(t *testing.T) {
	t.Parallel()
	e := harness.Own(t, cluster.Options{})
	scheduler := e.Scheduler(backoffOf("1h"))
	node := e.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
	first := e.Resident("first", node, objects.Guaranteed("cpu=4"))
	e.Resident("second", node, objects.Guaranteed("cpu=4"))
	tiny := e.Resident("tiny", node, objects.Guaranteed("cpu=10m"))
	e.Create(objects.Deployment("wide", 1, e.Spec(objects.Guaranteed("cpu=5"))))
	e.WaitHeld("wide", 1, `TopologyAffinityError`)
	e.Eventually("the hold to be counted", func() error {
		labels := cluster.Labels{"namespace": e.Namespace, "plugin": "RejectionBackoff", "reason": "TopologyAffinityError", "hidden_from_autoscaler": "true"}
		if held := e.Metric(scheduler, "headroom_held_pods", labels); held != 1 {
			return fmt.Errorf("%v pods held", held)
		}
		return nil
	})
	if seen := e.Metric(scheduler, "headroom_kubelet_rejections_total", cluster.Labels{"namespace": e.Namespace, "reason": "TopologyAffinityError"}); seen < 1 {
		t.Errorf("%v rejections counted", seen)
	}

	t.Log("churn does not end the lesson")
	e.Delete(tiny)
	e.WaitGone("tiny")
	expectNoMoreRejections(e, time.Second)

	t.Log("nor does a restart in mid-storm, which finds it again in the Failed pods")
	rejections := len(e.Rejections())
	scheduler.Kill()
	deployment := &appsv1.Deployment{}
	deployment.Name = "wide"
	e.Update(deployment, func() { deployment.Spec.Replicas = new(int32(3)) })
	e.Must(scheduler.Start(e.Ctx))
	e.WaitHeld("wide", 3, `TopologyAffinityError`)
	e.ExpectRejections(rejections)

	e.Delete(first)
	e.WaitRunning("wide", 1)
}

func TestAnExpiredLessonLetsOnePodProbe(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(hiding())
	spec := e.Spec(objects.Burstable("cpu=5"))
	spec.SchedulerName = ownProfile(e, "{name: RejectionBackoff, args: {initialBackoff: 8s, maxBackoff: 8s}}")
	web := objects.Deployment("web", 1, spec)
	e.Create(web)
	e.WaitHeld("web", 1, `OutOfcpu`)
	e.Update(web, func() { web.Spec.Replicas = new(int32(3)) })
	e.WaitHeld("web", 3, `OutOfcpu`)
	probes := len(e.WaitRejections(len(e.Rejections()) + 1))
	e.WaitHeld("web", 3, `OutOfcpu`)
	e.ExpectRejections(probes + 1) // A slow machine may be at the next probe, but the three never go at once.

	e.Must(node.RemoveStaticPod("infra"))
	e.WaitRunning("web", 3)
}

func TestALessonNeverEvicts(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(hiding())
	e.Resident("low", node, objects.Burstable("cpu=3"))
	e.Create(objects.Deployment("scout", 1, e.Spec(objects.Burstable("cpu=6"))))
	e.WaitHeld("scout", 1, `OutOfcpu`)
	// The first fits by the API's account and not by the kubelet's. The stock filter would evict for the second.
	for name, cpu := range map[string]string{"learnt": "cpu=4", "stock": "cpu=14"} {
		spec := e.Spec(objects.Burstable(cpu))
		spec.PriorityClassName = highPriority(e, name)
		e.Create(objects.Pod(name, spec))
		e.WaitHeld(name, 1, `rejected a pod like this`)
	}
	e.WaitRunning("low", 1)
}

func TestAPodFailedByAKubeletRestartTeachesNothing(t *testing.T) {
	t.Parallel()
	e := shared.Join(t)
	node := e.Node(cluster.NodeOptions{Kubelet: func(c *cluster.KubeletConfig) { c.AllowedUnsafeSysctls = []string{"net.core.*"} }})
	spec := e.Spec()
	spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "net.core.somaxconn", Value: "1024"}}}
	e.Create(objects.Pod("old", spec))
	old := e.WaitRunning("old", 1)[0]
	node.Kubelet.Kill()
	e.Must(node.ExitContainer(old, "app", cluster.OOMKilled)) // A pod whose containers exit cleanly would end as Succeeded.
	e.Must(node.Configure(func(c *cluster.KubeletConfig) { c.AllowedUnsafeSysctls = nil }))
	e.Must(node.Kubelet.Start(e.Ctx))
	e.WaitRejections(1)

	// A lesson would hold the next pod for 30 seconds, and say so.
	e.Create(objects.Pod("new", spec))
	e.Eventually("the new pod to be bound", func() error {
		pod := e.Pods("new")[0]
		if message := objects.HeldBecause(pod); strings.Contains(message, "SysctlForbidden") {
			t.Fatalf("held: %s", message)
		} else if pod.Spec.NodeName == "" {
			return fmt.Errorf("not bound: %s", message)
		}
		return nil
	})
}
