package integration

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
	"headroom.internal/headroom/test/objects"
)

func newGuardedUser(t *testing.T) cliUser {
	t.Helper()
	t.Parallel()
	e := guarded.Join(t)
	return adminOf(e)
}

// withPods is the write that gives a workload's template another spec.
func withPods(w client.Object, template *v1.PodTemplateSpec, spec v1.PodSpec, options ...client.UpdateOption) func(*harness.Env) error {
	return func(e *harness.Env) error { return e.TryUpdate(w, func() { template.Spec = spec }, options...) }
}

func (u cliUser) guardAnswers(pattern string, write func(*harness.Env) error) (said string) {
	u.T.Helper()
	if said = guardSays(u.Env, write); !regexp.MustCompile(pattern).MatchString(said) {
		u.T.Fatalf("the guard answered %q, want a match of %s", said, pattern)
	}
	u.T.Log(said)
	return said
}

// fitAgrees requires fit to give an update the course that the guard has told of.
func (u cliUser) fitAgrees(said string, update client.Object, outcome rollout.Outcome, certain bool) *answer.Rollout {
	u.T.Helper()
	fit := u.fit(update)
	r := fit.Rollout
	if r == nil || fit.Verdict != answer.DoesNotFit || r.Outcome != outcome || r.Certain != certain {
		u.T.Fatalf("fit says %s, with the course %+v", fit.Verdict, r)
	}
	text := r.Summary + ": " + strings.Join(r.Causes, "; ")
	if !strings.Contains(said, text) {
		u.T.Errorf("fit says %q, and the guard %q", text, said)
	}
	u.says(1, "fit -f "+u.file(update), r.Summary)
	return r
}

func (u cliUser) waitReplaced(app string, old *v1.Pod) *v1.Pod {
	u.T.Helper()
	u.WaitPods(app, 1, "running anew", func(pod *v1.Pod) bool { return objects.Running(pod) && pod.UID != old.UID })
	return u.waitReady(app, 1)[0]
}

func withNewImage(spec v1.PodSpec) v1.PodSpec {
	spec = *spec.DeepCopy()
	spec.Containers[0].Image = updatedImage
	return spec
}

func TestGuardKeepsADaemonThatOutgrowsItsZones(t *testing.T) {
	u := newGuardedUser(t)
	machine := cluster.UniformMachine(2)
	for _, zone := range machine.Zones {
		zone.HugePages[cluster.Gi] = 3
	}
	node := u.Node(cluster.NodeOptions{Machine: machine, Kubelet: cluster.SingleNUMANode})
	u.Agent(node, cluster.AgentOptions{})
	pages := func(size string) v1.PodSpec { return u.Spec(objects.Guaranteed("hugepages-1Gi=" + size)) }
	set := objects.DaemonSet("dpdk", pages("2Gi"))
	u.Create(set)
	first := u.waitReady("dpdk", 1)[0]
	resize := func(size string, options ...client.UpdateOption) func(*harness.Env) error {
		return withPods(set, &set.Spec.Template, pages(size), options...)
	}

	const loss = "DaemonSet dpdk would lose its only running pod.*needs 4Gi hugepages-1Gi in one NUMA zone, and the largest has 3Gi"
	awaitGuard(u.Env, "^warned: this update will be refused: "+loss, resize("4Gi", client.DryRunAll))
	said := u.guardAnswers("^refused: .*"+loss, resize("4Gi"))
	u.fitAgrees(said, objects.DaemonSet("dpdk", pages("4Gi")), rollout.Loses, true)
	cliExpect(u, "the pod after the denial", u.waitReady("dpdk", 1)[0].UID, first.UID)

	// With the other zone taken, this fits only in the place of the old pod.
	u.Create(objects.Pod("neighbour", pages("3Gi")))
	u.WaitRunning("neighbour", 1)
	u.says(0, "fit -f "+u.file(objects.DaemonSet("dpdk", pages("3Gi"))))
	u.guardAnswers("^passed", resize("3Gi"))
	u.waitReplaced("dpdk", first)
	u.Delete(objects.Pod("neighbour", v1.PodSpec{}))
	u.WaitGone("neighbour")
	// The guard sees pods change in order, so once it counts this one it knows of the replacement too.
	u.Resident("marker", node, objects.Burstable("cpu=6"))
	awaitGuardSees(u.Env, node.Name, objects.Burstable("cpu=10"), "OutOfcpu")

	// Forced, it goes as foretold, and the repair passes.
	_, token, _ := strings.Cut(awaitGuard(u.Env, "will be refused", resize("4Gi", client.DryRunAll)), names.ForceAnnotation+"=")
	u.Update(set, func() { set.Annotations = map[string]string{names.ForceAnnotation: token} })
	u.guardAnswers("^warned: "+loss, resize("4Gi"))
	held := u.WaitHeld("dpdk", 1, "even when empty")[0]
	awaitGuard(u.Env, "^warned: DaemonSet dpdk would stall", resize("5Gi", client.DryRunAll))
	u.guardAnswers("^passed", resize("2Gi"))
	u.waitReplaced("dpdk", held)
	u.ExpectRejections(0)
}

func TestGuardDeniesADatabaseOnlyIfItsVolumeTiesIt(t *testing.T) {
	u := newGuardedUser(t)
	node := u.Node(cluster.NodeOptions{})
	memory := func(size string) v1.PodSpec { return u.Spec(objects.Guaranteed("memory=" + size)) }
	modes, size := []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}, objects.Resources("storage=1Gi")
	u.Create(&v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: u.Namespace}, Spec: v1.PersistentVolumeSpec{
		StorageClassName: u.Namespace, AccessModes: modes, Capacity: size,
		PersistentVolumeSource: v1.PersistentVolumeSource{HostPath: &v1.HostPathVolumeSource{Path: "/nonexistent"}},
		NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
			MatchExpressions: []v1.NodeSelectorRequirement{{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{node.Name}}},
		}}}},
	}})
	local := func(spec v1.PodSpec) *appsv1.StatefulSet {
		set := objects.StatefulSet("local", 1, spec)
		set.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}, Spec: v1.PersistentVolumeClaimSpec{
			StorageClassName: &u.Namespace, AccessModes: modes, Resources: v1.VolumeResourceRequirements{Requests: size},
		}}}
		return set
	}
	tied, free := local(memory("4Gi")), objects.StatefulSet("free", 1, memory("4Gi"))
	u.Create(tied, free)
	first, moved := u.waitReady("local", 1)[0], u.waitReady("free", 1)[0]

	const loss = "StatefulSet local would lose its only running pod.*by the volume of data-local-0, and can never run there: it needs 40Gi memory"
	awaitGuard(u.Env, "will be refused: "+loss, withPods(tied, &tied.Spec.Template, memory("40Gi"), client.DryRunAll))
	said := u.guardAnswers("^refused: .*"+loss, withPods(tied, &tied.Spec.Template, memory("40Gi")))
	u.fitAgrees(said, local(memory("40Gi")), rollout.Loses, true)

	// The other pod could go, and then there would be room.
	said = awaitGuard(u.Env, "^warned: .*may lose .*at stake", withPods(tied, &tied.Spec.Template, memory("22Gi"), client.DryRunAll))
	u.fitAgrees(said, local(memory("22Gi")), rollout.Loses, false)
	u.guardAnswers("^passed", func(e *harness.Env) error {
		return e.TryUpdate(tied, func() {
			tied.Spec.Template.Spec, tied.Spec.UpdateStrategy.RollingUpdate.Partition = memory("40Gi"), new(int32(1))
		})
	})
	u.guardAnswers("^refused: .*"+loss, func(e *harness.Env) error {
		return e.TryUpdate(tied, func() { tied.Spec.UpdateStrategy.RollingUpdate.Partition = new(int32(0)) })
	})

	const stake = "^warned: StatefulSet free may lose its only running pod.*a running pod is at stake until a node is added"
	said = awaitGuard(u.Env, stake, withPods(free, &free.Spec.Template, memory("40Gi"), client.DryRunAll))
	u.fitAgrees(said, objects.StatefulSet("free", 1, memory("40Gi")), rollout.Loses, false)
	u.guardAnswers(stake, withPods(free, &free.Spec.Template, memory("40Gi")))
	u.WaitHeld("free", 1, "Insufficient memory")
	large := cluster.UniformMachine(2)
	large.Zones[0].Memory = 64 * cluster.Gi
	u.Node(cluster.NodeOptions{Machine: large})
	u.waitReplaced("free", moved)
	cliExpect(u, "the pod on the local volume", u.waitReady("local", 1)[0].UID, first.UID)
}

func TestASurgeOntoItsOwnHostPortIsForeseen(t *testing.T) {
	u := newGuardedUser(t)
	node := u.Node(cluster.NodeOptions{})
	spec := u.Spec()
	spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 8125, HostPort: 8125}}
	surging := func(spec v1.PodSpec) *appsv1.DaemonSet {
		set := objects.DaemonSet("agent", spec)
		set.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(1)), MaxUnavailable: new(intstr.FromInt32(0))}
		return set
	}
	set := surging(spec)
	u.Create(set)
	old := u.waitReady("agent", 1)[0]

	stall := fmt.Sprintf("^warned: DaemonSet agent would stall.*its old pod %s holds host port 8125/TCP on %s", old.Name, node.Name)
	said := awaitGuard(u.Env, stall, withPods(set, &set.Spec.Template, withNewImage(spec), client.DryRunAll))
	blocker := u.fitAgrees(said, surging(withNewImage(spec)), rollout.Stalls, false).Blockers[0]
	cliExpect(u, "the blocker", blocker.Pod+" "+blocker.HostPort, old.Name+" 8125/TCP")
	inPlace := surging(withNewImage(spec))
	inPlace.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}
	u.says(0, "fit -f "+u.file(inPlace))

	u.guardAnswers(stall, withPods(set, &set.Spec.Template, withNewImage(spec)))
	u.WaitHeld("agent", 1, "port")
	u.says(1, "fit daemonset/agent", "holds host port 8125/TCP")
	u.guardAnswers("^passed", func(e *harness.Env) error {
		return e.TryUpdate(set, func() { set.Spec.UpdateStrategy = appsv1.DaemonSetUpdateStrategy{} })
	})
	u.waitReplaced("agent", old)
}

func TestASurgeIntoFullZonesIsForeseen(t *testing.T) {
	u := newGuardedUser(t)
	node := u.Node(cluster.NodeOptions{Kubelet: cluster.SingleNUMANode})
	u.Agent(node, cluster.AgentOptions{})
	spec := u.Spec(objects.Guaranteed("hugepages-1Gi=3Gi"))
	web := objects.Deployment("web", 2, spec)
	u.Create(web)
	u.waitReady("web", 2)

	const stall = `^warned: Deployment web would stall with 0 of 2 pods updated, losing none.*\(zone . of .*\(zone . of .*hold the hugepages-1Gi.*raise maxUnavailable`
	said := awaitGuard(u.Env, stall, withPods(web, &web.Spec.Template, withNewImage(spec), client.DryRunAll))
	u.fitAgrees(said, objects.Deployment("web", 2, withNewImage(spec)), rollout.Stalls, false)
	u.guardAnswers(stall, withPods(web, &web.Spec.Template, withNewImage(spec)))
	u.WaitHeld("web", 1, "hugepages")
	u.guardAnswers("^passed", func(e *harness.Env) error {
		return e.TryUpdate(web, func() { web.Spec.Strategy.RollingUpdate.MaxUnavailable = new(intstr.FromInt32(1)) })
	})
	u.WaitPods("web", 2, "updated", func(pod *v1.Pod) bool { return objects.Running(pod) && pod.Spec.Containers[0].Image == updatedImage })
}

func TestQuotaThatStallsAScalingOrACronJobIsForeseen(t *testing.T) {
	u := newGuardedUser(t)
	u.Node(cluster.NodeOptions{})
	quota, other := objects.Quota("team", "pods=2 count/jobs.batch=1"), objects.Job("other", 1, u.Spec())
	cron := &batchv1.CronJob{ObjectMeta: metav1.ObjectMeta{Name: "tick"}, Spec: batchv1.CronJobSpec{
		Schedule: "0 0 1 1 *", Suspend: new(true), JobTemplate: batchv1.JobTemplateSpec{Spec: *other.Spec.DeepCopy()},
	}}
	other.Spec.Suspend = new(true)
	u.Create(quota, cron, objects.Deployment("web", 1, u.Spec()))
	u.waitReady("web", 1)
	u.says(0, "fit cronjob/tick")
	u.Create(other)
	u.waitUsed(quota, "count/jobs.batch", "1")
	u.says(1, "fit cronjob/tick", "too little count/jobs.batch (hard 1, used 1, its next Job 1)")

	u.Eventually("kubectl scale to warn", func() error {
		u.Kubectl("scale", "deployment/web", "--replicas=1")
		if said := fmt.Sprint(u.Kubectl("scale", "deployment/web", "--replicas=3")); !strings.Contains(said, "would stall with 2 of the 3 pods it wants") {
			return fmt.Errorf("it says %s", said)
		}
		return nil
	})
	awaitWarningEvent(u.Env, "Deployment", "QuotaTooSmall", "2 of the 3")
}
