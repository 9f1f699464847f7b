package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/clean"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

func TestCLIExplainsPendingPods(t *testing.T) {
	u := newCLIUser(t)
	nodes := u.Nodes(cluster.NodeOptions{}, cluster.NodeOptions{Taints: []v1.Taint{{Key: "dedicated", Value: "db", Effect: v1.TaintEffectNoSchedule}}})
	misspelt, gated := u.Spec(), u.Spec()
	misspelt.SchedulerName, gated.SchedulingGates = "headrom", []v1.PodSchedulingGate{{Name: "example.com/queue"}}
	u.Create(objects.Deployment("web", 4, u.Spec(objects.Burstable("cpu=6"))), objects.Deployment("typo", 2, misspelt), objects.Pod("gated", gated))
	running := u.waitReady("web", 2)
	u.WaitHeld("web", 2, "cpu")

	reasons := map[string]string{}
	for _, group := range u.finding("deployment/web", answer.Unschedulable, 2).Obstacles.Groups {
		for _, node := range group.Nodes {
			reasons[node] = group.Reason
		}
	}
	cliExpect(u, "the full node's reason", reasons[nodes[0].Name], "Insufficient cpu")
	cliExpect(u, "the tainted node's reason", reasons[nodes[1].Name], "had the untolerated taint dedicated=db:NoSchedule")
	text := u.says(1, "why deploy web", "2 of 4 pods ready", "needs 6 cpu (the most free is 4, on "+nodes[0].Name+")")
	cliExpect(u, "an ordinary shortage is blamed on an autoscaler", strings.Contains(text, "autoscaler"), false)
	u.says(0, "why "+running[0].Name, "is healthy")
	u.says(1, "why gated", "scheduling gate example.com/queue")

	u.after(time.Minute).finding("deployment/typo", answer.NoScheduler, 2)
	u.after(time.Minute).says(1, "why deployment/typo", `the scheduler "headrom"`, "kubectl edit deployment/typo")

	// A kubelet drops a request for a resource that it does not list.
	u.Resident("blind", nodes[0], objects.Guaranteed("example.com/absent=1"))
	u.says(1, "why blind", "asks for example.com/absent, which its node "+nodes[0].Name+" does not list")
	u.says(0, "nodes "+nodes[0].Name, "example.com/absent not listed 1 0")
}

func TestCLIExplainsAndCleansRejections(t *testing.T) {
	u := newCLIUser(t)
	node := u.Node(cluster.NodeOptions{})
	pinned := objects.Spec(objects.Burstable("cpu=20"))
	pinned.NodeName = node.Name
	crashing := objects.Spec(v1.Container{Image: objects.OOMKilledImage})
	crashing.NodeName, crashing.RestartPolicy = node.Name, v1.RestartPolicyNever
	job := objects.Job("batch", 1, pinned)
	job.Spec.BackoffLimit = new(int32(1000))
	u.Create(job, objects.Pod("single", pinned), objects.Pod("crashed", crashing))
	failed := func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodFailed }
	u.WaitPods("crashed", 1, "failed", failed)
	u.WaitPods("single", 1, "failed", failed)
	u.Eventually("the Job to lose a pod", func() error {
		if u.Get(job); job.Status.Failed == 0 {
			return fmt.Errorf("status is %+v", job.Status)
		}
		return nil
	})
	u.Update(job, func() { job.Spec.Suspend = new(true) })
	u.says(1, "why single", "rejected 1 pod with OutOfcpu", "needs 20 cpu; the most free is 16", "create it again")

	// Rejected pods count under count/pods, which keeps the storm small.
	storm := objects.Deployment("storm", 1, pinned)
	few := objects.Quota("few", "count/pods=15")
	u.Create(few, storm)
	total := u.awaitStalledStorm(few)
	size := len(u.Pods("storm"))
	// On a busy machine, a rejection can be reported so late that it passes for that of a running pod.
	fresh := len(slices.DeleteFunc(u.Pods("storm"), func(pod *v1.Pod) bool {
		r, _ := lessons.RejectionOf(pod)
		return r.RanBefore
	}))
	rejection := u.finding("deployment/storm", answer.Rejected, fresh).Rejection
	cliExpect(u, "the reason", rejection.Reason, "OutOfcpu")
	cliExpect(u, "the pods on the node", rejection.Nodes[node.Name], fresh)
	if want := float64(fresh) / max(rejection.Last.Sub(rejection.First.Time), time.Second).Minutes(); rejection.PerMinute < want-0.1 || rejection.PerMinute > want+0.1 {
		t.Errorf("the rate is %v a minute, want %v", rejection.PerMinute, want)
	}
	u.says(1, "why deployment/storm", "A storm", "sets nodeName")

	u.Kubectl("scale", "deployment/storm", "--replicas=0")
	u.Eventually("the scale-down to reach the ReplicaSet", func() error {
		sets, err := u.Cluster.Client.AppsV1().ReplicaSets(u.Namespace).List(u.Ctx, metav1.ListOptions{})
		if err == nil && slices.ContainsFunc(sets.Items, func(s appsv1.ReplicaSet) bool {
			return *s.Spec.Replicas > 0 || s.Status.ObservedGeneration < s.Generation
		}) {
			return fmt.Errorf("they are %+v", sets.Items)
		}
		return err
	})
	u.says(0, "why deployment/storm", "is healthy", "Rejected (past)")
	counted := len(u.Pods("batch"))
	u.says(0, "clean", fmt.Sprintf("deployment/storm OutOfcpu %d delete", size), "<none> OutOfcpu 1 delete",
		fmt.Sprintf("job/batch OutOfcpu %d keep: a live Job still counts them", counted), fmt.Sprintf("Add --yes to delete %d pods", size+1))
	cliExpect(u, "the pods after a dry run", len(u.Pods("")), total)
	u.says(0, "clean --yes", fmt.Sprintf("Deleting: %d of %d", size+1, size+1), fmt.Sprintf("Deleted %d pods", size+1))
	cliExpect(u, "the pods left", len(u.Pods("")), counted+1)
	cliExpect(u, "the pod that ran and failed", len(u.Pods("crashed")), 1)

	// A pod that takes the name of a listed one is safe.
	u.waitUsed(few, "count/pods", fmt.Sprint(counted+1))
	u.Create(objects.Pod("reborn", pinned))
	u.WaitPods("reborn", 1, "failed", failed)
	view, err := source.New(u.Cluster.Config, source.Options{Mapper: u.Cluster.Objects.RESTMapper()})
	u.Must(err)
	plan := clean.Find(u.Ctx, view, u.Namespace)
	u.Delete(objects.Pod("reborn", pinned))
	u.WaitGone("reborn")
	u.Create(objects.Pod("reborn", u.Spec()))
	tried := 0
	u.Must(plan.Delete(u.Ctx, view, func(done, _ int) { tried = done }))
	cliExpect(u, "the pods tried and deleted", fmt.Sprint(tried, plan.Deleted), "1 0")
	u.WaitRunning("reborn", 1)
}

func TestCLIExplainsPodsFailedByAKubeletRestart(t *testing.T) {
	u := newCLIUser(t)
	node := u.Node(cluster.NodeOptions{Kubelet: func(c *cluster.KubeletConfig) { c.AllowedUnsafeSysctls = []string{"net.core.*"} }})
	spec := u.Spec()
	spec.SecurityContext = &v1.PodSecurityContext{Sysctls: []v1.Sysctl{{Name: "net.core.somaxconn", Value: "1024"}}}
	u.Create(objects.Pod("killed", spec), objects.Pod("stopped", spec))
	killed := u.waitReady("killed", 1)[0]
	u.waitReady("stopped", 1)

	node.Kubelet.Kill()
	u.Must(node.ExitContainer(killed, "app", cluster.OOMKilled))
	u.Must(node.Configure(func(c *cluster.KubeletConfig) { c.AllowedUnsafeSysctls = nil }))
	u.Must(node.Kubelet.Start(u.Ctx))

	rejection := u.finding("killed", answer.RejectedAfterRestart, 1).Rejection
	cliExpect(u, "the reason", rejection.Reason, "SysctlForbidden")
	cliExpect(u, "the pods on the node", rejection.Nodes[node.Name], 1)
	u.says(1, "why killed", "The kubelet of "+node.Name+" restarted", "rejected 1 pod that had been running", "net.core.somaxconn", "create it again")

	// The kubelet stops the other pod's container, which exits with 0 and so leaves no reason behind.
	u.WaitPods("stopped", 1, "succeeded", func(pod *v1.Pod) bool { return pod.Status.Phase == v1.PodSucceeded })
	u.says(1, "why stopped", "RejectedAfterRestart: stopped shows as Completed", "the kubelet of "+node.Name+" restarted")
	u.says(0, "clean", "<none> SysctlForbidden 1 keep: they may have run", "All of these are kept.")
}

func TestCLIExplainsPodsThatAreNeverCreated(t *testing.T) {
	u := newCLIUser(t)
	u.Node(cluster.NodeOptions{})
	limits := &v1.LimitRange{ObjectMeta: metav1.ObjectMeta{Name: "bounds"}, Spec: v1.LimitRangeSpec{Limits: []v1.LimitRangeItem{
		{Type: v1.LimitTypeContainer, Max: objects.Resources("memory=4Gi")},
	}}}
	u.Create(limits, objects.Quota("team", "requests.cpu=2"),
		objects.StatefulSet("db", 1, u.Spec(objects.Guaranteed("cpu=4"))), objects.Deployment("fat", 2, u.Spec(objects.Guaranteed("cpu=100m memory=8Gi"))))

	refused := u.finding("statefulset/db", answer.RefusedByQuota, 1)
	if len(refused.Quota) != 1 {
		t.Fatalf("want one shortfall: %+v", refused)
	}
	short := refused.Quota[0]
	cliExpect(u, "hard, used, each and least", fmt.Sprint(&short.Hard, &short.Used, &short.Each, &short.Least), "2 0 4 4")
	u.says(1, "why sts/db", "it has no pods", "quota team has too little requests.cpu")
	u.finding("deployment/fat", answer.RefusedByLimitRange, 2)
	u.says(1, "why deployment/fat", "container app breaks LimitRange bounds", "4Gi")

	u.follow(refused, "patch")
	u.waitReady("db", 1)
	u.says(0, "why sts/db", "is healthy: 1 of 1 pod ready")
}

// A pod on a lost node blocks its replacement, and holds its quota.
func TestCLIExplainsStuckPods(t *testing.T) {
	u := newCLIUser(t)
	lost := u.Node(cluster.NodeOptions{})
	quota := objects.Quota("team", "requests.cpu=3")
	spec := u.Spec(objects.Burstable("cpu=2"))
	spec.TerminationGracePeriodSeconds = new(int64(600))
	spec.Tolerations = []v1.Toleration{{Key: v1.TaintNodeUnreachable, Operator: v1.TolerationOpExists, Effect: v1.TaintEffectNoExecute}}
	u.Create(quota, objects.StatefulSet("db", 1, spec))
	db := u.waitReady("db", 1)[0]
	healthy := u.Node(cluster.NodeOptions{})
	kept := u.Resident("kept", healthy)
	u.Must(lost.Lose(u.Ctx))
	u.finding("db-0", answer.Stuck, 1)
	u.says(1, "why db-0", "Nothing has been heard of db-0", "has not been evicted")

	u.Delete(db)
	u.Get(db)
	late := u.after(15 * time.Minute)
	stuck := late.finding("statefulset/db", answer.Stuck, 1)
	cliExpect(u, "what holds it", fmt.Sprint(stuck.Stuck.HeldBy), "[LostNode]")
	cliExpect(u, "since when", stuck.Stuck.Since.Unix(), db.DeletionTimestamp.Unix())
	late.says(1, "why statefulset/db", "should have gone 5m", "cannot create another db-0", "Quota: 2 requests.cpu", "Risk:", "out-of-service")
	late.says(0, "-o wide", "node/"+lost.Name+": Lost for 15m", "statefulset/db in "+u.Namespace+": 1 pod is stuck")
	charges := cliAnswer[answer.Quotas](late, "quota").Stuck
	if len(charges) != 1 || charges[0].ReleasedAt == nil {
		t.Fatalf("want one stuck pod with a release: %+v", charges)
	}
	cliExpect(u, "the release", charges[0].ReleasedAt.Unix(), db.DeletionTimestamp.Unix()+600)
	late.says(0, "quota", "requests.cpu 3 2.1 900m", "holds 2 requests.cpu", "released in")
	u.Get(db) // Nothing forced it out.

	u.Update(kept, func() { kept.Finalizers = []string{"example.com/backup"} })
	u.Delete(kept)
	u.WaitPods("kept", 1, "signed off by its kubelet", func(pod *v1.Pod) bool { return *pod.DeletionGracePeriodSeconds == 0 })
	held := late.finding("kept", answer.Stuck, 1)
	cliExpect(u, "what holds it", fmt.Sprint(held.Stuck.HeldBy), "[Finalizer]")
	late.says(1, "why kept", "the finalizer example.com/backup must still be removed")
	u.follow(held, "patch")
	u.WaitGone("kept")
}

const cliOperatorCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: operators.cli.example.com}
spec:
  group: cli.example.com
  scope: Namespaced
  names: {kind: Operator, plural: operators}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
`

// An operator is killed at its own 128Mi limit, on a node with room to spare.
func TestCLIExplainsAnOOMKilledOperator(t *testing.T) {
	u := newCLIUser(t)
	u.Node(cluster.NodeOptions{})
	_, err := u.Cluster.ApplyYAML(u.Ctx, cliOperatorCRD)
	u.Must(err)
	operator := &unstructured.Unstructured{}
	operator.SetAPIVersion("cli.example.com/v1")
	operator.SetKind("Operator")
	operator.SetName("network")
	u.Eventually("the new kind to be served", func() error { return u.TryCreate(operator) })

	container := objects.Guaranteed("memory=128Mi")
	container.Name, container.Image = "manager", objects.OOMKilledImage
	manager := objects.Deployment("manager", 1, u.Spec(container))
	manager.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(operator, operator.GroupVersionKind())}
	quota := objects.Quota("team", "limits.memory=200Mi")
	u.Create(quota, manager)

	oom := u.finding("operator/network", answer.OOMKilled, 1).OOM
	cliExpect(u, "the container", oom.Container, "manager")
	cliExpect(u, "the limits", fmt.Sprint(oom.Limit, oom.Higher), "128Mi 256Mi")
	cliExpect(u, "the limit's owner", oom.LimitOwner.String(), "operator.cli.example.com/network")
	cliExpect(u, "it fits the node", *oom.FitsNode, true)
	cliExpect(u, "it fits the quota", *oom.FitsQuota, false)
	u.says(1, "why operator/network", "its own memory limit of 128Mi", "Placement is not the cause", "would not fit the namespace", "384Mi")

	// The new pod starts beside the old one.
	u.Update(quota, func() { quota.Spec.Hard = objects.Resources("limits.memory=384Mi") })
	u.Eventually("the higher limit to fit", func() error {
		if !*u.finding(u.Pods("manager")[0].Name, answer.OOMKilled, 1).OOM.FitsQuota {
			return fmt.Errorf("it does not")
		}
		return nil
	})
}
