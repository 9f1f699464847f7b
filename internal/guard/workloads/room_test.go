package workloads

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/guardtest"
	"headroom.internal/headroom/internal/guard/room"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/internal/state/nodes/nodestest"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
)

// roomRig has no quota, and nodes of 8 CPUs from node-0 on.
type roomRig struct {
	*rig
	// api serves what the forecast over room reads.
	api *apistub.Server
}

func newRoomRig(t testing.TB, count int) roomRig {
	r := roomRig{newRig(t), apistub.New(t)}
	r.live.Store(&v1.ResourceQuota{})
	config := r.api.Config()
	config.QPS = -1
	r.MayTellRoom = func(string) bool { return true }
	r.Room = room.New(room.Config{
		Client: kubernetes.NewForConfigOrDie(config), Nodes: r.Nodes.GetStore(), Profiles: func() []admission.Profile { return nil },
		State: guardtest.Must(nodes.New(nodes.Sources{Pods: r.Pods, Nodes: r.Nodes, Reports: nodestest.NoReports})),
	})
	for i := range count {
		r.store(r.Nodes, apistub.Node(fmt.Sprint("node-", i), "cpu=8"))
	}
	return r
}

func ofCPUs(cpu string) v1.PodSpec { return objects.Spec(objects.Burstable("cpu=" + cpu)) }

// crowd puts pods of another tenant on the nodes from first to end.
func (r roomRig) crowd(first, end, each int, cpu string) {
	like := quota.Rules{}.Pod(&v1.PodTemplateSpec{Spec: ofCPUs(cpu)})
	for i := first * each; i < end*each; i++ {
		pod := *like
		pod.Namespace, pod.Name, pod.Spec.NodeName = "other", fmt.Sprint("secret-", i), fmt.Sprint("node-", i/each)
		pod.UID = types.UID(pod.Name)
		if err := r.Pods.GetIndexer().Add(&pod); err != nil {
			r.T.Fatal(err)
		}
	}
}

// daemons returns a DaemonSet of 1 CPU with a pod on that many nodes, and its update.
func (r roomRig) daemons(count int, cpu string) (before, after *appsv1.DaemonSet) {
	before = objects.DaemonSet("logs", ofCPUs("1"))
	before.UID = "DaemonSetlogs"
	r.running(count, 1, &before.Spec.Template, guardtest.ControlledBy("DaemonSet", "logs"))
	after = before.DeepCopy()
	after.Spec.Template.Spec = ofCPUs(cpu)
	after.Spec.Template.Spec.Containers[0].Image = "updated"
	return before, after
}

// deployment is the same for a Deployment that takes no pod away before a new one runs.
func (r roomRig) deployment(replicas int32, cpu string) (before, after *appsv1.Deployment) {
	before = objects.Deployment("web", replicas, ofCPUs("1"))
	before.UID, before.Spec.Strategy.RollingUpdate = "Deploymentweb", &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(0))}
	r.store(r.caches.replicaSets, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "web", UID: "ReplicaSetweb", OwnerReferences: guardtest.ControlledBy("Deployment", "web")},
		Spec:       appsv1.ReplicaSetSpec{Template: before.Spec.Template},
	})
	r.running(int(replicas), 1, &before.Spec.Template, guardtest.ControlledBy("ReplicaSet", "web"))
	after = before.DeepCopy()
	after.Spec.Template.Spec = ofCPUs(cpu)
	after.Spec.Template.Spec.Containers[0].Image = "updated"
	return before, after
}

// cordon replaces the first nodes with cordoned ones.
func (r roomRig) cordon(count int, size string) {
	for i := range count {
		node := apistub.Node(fmt.Sprint("node-", i), size)
		node.Spec.Unschedulable = true
		r.store(r.Nodes, node)
	}
}

// localVolume binds the claim named data of one of db's pods to a volume on that node.
func (r roomRig) localVolume(ordinal int, node string) *v1.PersistentVolumeClaim {
	name := fmt.Sprint("data-db-", ordinal)
	claim := &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: guardtest.Tenant, Name: name}, Spec: v1.PersistentVolumeClaimSpec{VolumeName: name}}
	r.store(r.caches.claims, claim)
	r.api.Add(&v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1.PersistentVolumeSpec{NodeAffinity: &v1.VolumeNodeAffinity{
		Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{
			{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{node}},
		}}}},
	}}})
	return claim
}

// localDatabase has pods of 1 CPU, all with their volumes on node-0.
func (r roomRig) localDatabase(replicas int32) *appsv1.StatefulSet {
	set := r.statefulSet(replicas)
	set.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
	for i := range int(replicas) {
		r.localVolume(i, "node-0")
	}
	return set
}

func TestAnUpdateWithoutRoomIsDeniedOnlyWhenTheLossIsCertain(t *testing.T) {
	const never = `DaemonSet logs would lose 1 of its 40 running pods.*tied to node-0, and can never run there: it needs 9 cpu, and the node has 8`
	onDelete := func(_ roomRig, d *appsv1.DaemonSet) {
		d.Spec.UpdateStrategy.Type = appsv1.OnDeleteDaemonSetStrategyType
	}
	for name, tc := range map[string]struct {
		cpu     string
		prepare func(roomRig, *appsv1.DaemonSet)
		want    string
	}{
		"too large for the nodes":  {want: "^refused: " + never + ".*annotate"},
		"not in warn mode":         {want: "^warned: " + never, prepare: func(r roomRig, _ *appsv1.DaemonSet) { r.WarnOnly = func(string) bool { return true } }},
		"not if the dry run fails": {want: "^warned: " + never + ".*could not be confirmed", prepare: func(r roomRig, _ *appsv1.DaemonSet) { r.dryRunsFail.Store(true) }},
		"not on OnDelete":          {want: "^warned: .*as pods are deleted", prepare: onDelete},
		"on an operator's OnDelete": {want: "^refused", prepare: func(r roomRig, d *appsv1.DaemonSet) {
			onDelete(r, d)
			d.OwnerReferences = guardtest.ControlledBy("Logging", "main")
		}},
		"under a quota that has room": {want: "^refused: " + never, prepare: func(r roomRig, _ *appsv1.DaemonSet) { r.quota("pods=99", "pods=40") }},
		"as large as the nodes":       {cpu: "8", want: "^passed"},
		"one node is full":            {cpu: "8", want: "^warned: .*may lose 1 .*tied to node-39.*a running pod is at stake", prepare: func(r roomRig, _ *appsv1.DaemonSet) { r.crowd(39, 40, 1, "1") }},
		"one small node among full ones": {cpu: "8", want: "^refused: .*tied to node-39", prepare: func(r roomRig, _ *appsv1.DaemonSet) {
			r.crowd(0, 39, 1, "1")
			r.store(r.Nodes, apistub.Node("node-39", "cpu=4"))
		}},
		"the small node is cordoned": {cpu: "8", want: "^warned: .*may lose 1 .*tied to node-0", prepare: func(r roomRig, _ *appsv1.DaemonSet) { r.cordon(1, "cpu=4") }},
		"a small node after many cordoned ones": {want: "^refused: .*tied to node-9,", prepare: func(r roomRig, _ *appsv1.DaemonSet) {
			r.cordon(40, "cpu=8")
			r.store(r.Nodes, apistub.Node("node-9", "cpu=8"))
		}},
		"it asks no more on full nodes": {cpu: "1", want: "^passed", prepare: func(r roomRig, _ *appsv1.DaemonSet) { r.crowd(0, 40, 1, "7") }},
		"not for a rollback": {want: "^warned: DaemonSet logs would lose", prepare: func(r roomRig, d *appsv1.DaemonSet) {
			owner := guardtest.ControlledBy("DaemonSet", "logs")
			first := metav1.ObjectMeta{Namespace: guardtest.Tenant, Name: "first", OwnerReferences: owner, Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: "first"}}
			revision := &appsv1.ControllerRevision{ObjectMeta: first}
			revision.Data.Raw = guardtest.Encode(d)
			r.store(r.caches.controllerRevisions, revision)
			r.store(r.Nodes, apistub.Node("large", "cpu=16"))
			r.store(r.Pods, apistub.Running(&v1.Pod{ObjectMeta: first, Spec: ofCPUs("9")}, "large"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRoomRig(t, 40)
			before, after := r.daemons(40, cmp.Or(tc.cpu, "9"))
			if tc.prepare != nil {
				tc.prepare(r, after)
			}
			said := r.Expect(server.WorkloadsHook, guardtest.Question(before, after), tc.want)
			if strings.Contains(said, "secret") || said == "passed" && r.dryRuns.Load() > 0 {
				t.Errorf("it made %d dry runs, and said %s", r.dryRuns.Load(), said)
			}
			if _, token, denied := strings.Cut(said, names.ForceAnnotation+"="); denied {
				r.Expect(server.WorkloadsHook, guardtest.Question(before, after, guardtest.DryRun), "^warned: this update will be refused")
				after.Annotations = map[string]string{names.ForceAnnotation: token}
				r.Expect(server.WorkloadsHook, guardtest.Question(before, after), "^warned: DaemonSet")
			}
		})
	}
}

func TestAFullNodeIsFoundBeyondTheNodesThatAreAsked(t *testing.T) {
	r := newRoomRig(t, 99)
	r.crowd(0, 98, 100, "10m")
	r.crowd(98, 99, 100, "60m")
	before, after := r.daemons(99, "4")
	r.Expect(server.WorkloadsHook, guardtest.Question(before, after), "^warned: .*may lose 1 of its 99 .*tied to node-98")
}

func TestASurgeIsWarnedOfOnlyIfNoNodeHasRoom(t *testing.T) {
	for full, want := range map[int]string{0: "^passed", 59: "^passed", 60: `^warned: Deployment web would stall.*web-0 \(node-0\) and web-1 \(node-1\) hold the cpu`} {
		r := newRoomRig(t, 60)
		r.crowd(0, 2, 1, "7")
		r.crowd(2, full, 1, "8")
		before, after := r.deployment(2, "1")
		r.Expect(server.WorkloadsHook, guardtest.Question(before, after), want)
	}
}

func TestALocalVolumeTiesAPodHoweverManyNodesHaveRoom(t *testing.T) {
	r := newRoomRig(t, 60)
	r.store(r.Nodes, apistub.Node("node-0", "cpu=2"))
	before := r.statefulSet(1)
	before.Spec.VolumeClaimTemplates = []v1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
	question := guardtest.Question(before, resized(before, "cpu=4"))
	r.Expect(server.WorkloadsHook, question, "^passed")

	claim := r.localVolume(0, "node-0")
	r.Expect(server.WorkloadsHook, question, "^refused: StatefulSet db would lose its only running pod.*tied to node-0 by the volume of data-db-0")
	deleted := claim.DeepCopy()
	deleted.DeletionTimestamp = new(metav1.Now())
	r.store(r.caches.claims, deleted)
	r.Expect(server.WorkloadsHook, question, "^passed")
	r.store(r.caches.claims, claim)
	r.api.Forbid("persistentvolumes")
	r.Expect(server.WorkloadsHook, question, "^passed")
}

func TestANewImageIsWarnedOfIfItsVolumesNodeIsClosed(t *testing.T) {
	const stake = "^warned: StatefulSet db may lose its only running pod.*tied to node-0 by the volume.*at stake"
	for name, tc := range map[string]struct {
		node v1.NodeSpec
		want string
	}{
		"open":     {want: "^passed"},
		"cordoned": {v1.NodeSpec{Unschedulable: true}, stake},
		"tainted":  {v1.NodeSpec{Taints: []v1.Taint{{Key: "repair", Effect: v1.TaintEffectNoSchedule}}}, stake},
	} {
		t.Run(name, func(t *testing.T) {
			r, node := newRoomRig(t, 60), apistub.Node("node-0", "cpu=8")
			node.Spec = tc.node
			r.store(r.Nodes, node)
			before := r.localDatabase(1)
			after := before.DeepCopy()
			after.Spec.Template.Spec.Containers[0].Image = "updated"
			r.Expect(server.WorkloadsHook, guardtest.Question(before, after), tc.want)
			before.Spec.VolumeClaimTemplates, after.Spec.VolumeClaimTemplates = nil, nil
			r.Expect(server.WorkloadsHook, guardtest.Question(before, after), "^passed")
		})
	}
}

func TestPodsOnLocalVolumesOutgrowTheirNodeTogether(t *testing.T) {
	r := newRoomRig(t, 60)
	r.store(r.Nodes, apistub.Node("node-0", "cpu=16"))
	before := r.localDatabase(3)
	r.Expect(server.WorkloadsHook, guardtest.Question(before, resized(before, "cpu=5")), "^passed")
	r.Expect(server.WorkloadsHook, guardtest.Question(before, resized(before, "cpu=6")), "^warned: .*may lose 1 of its 3 .*volume of data-db-0")
}

func TestANodeSelectorFromAdmissionCounts(t *testing.T) {
	for _, byClass := range []bool{true, false} {
		r := newRoomRig(t, 60)
		r.store(r.Nodes, apistub.Node("node-0", "cpu=2"))
		before, selector := objects.StatefulSet("db", 1, ofCPUs("1")), map[string]string{v1.LabelHostname: "node-0"}
		before.UID = "StatefulSetdb"
		admitted := before.Spec.Template.DeepCopy()
		after := resized(before, "cpu=4")
		r.selector.Store(&selector)
		if byClass {
			after.Spec.Template.Spec.RuntimeClassName = new("sandbox")
		} else {
			admitted.Spec.NodeSelector = selector
		}
		r.running(1, 1, admitted, guardtest.ControlledBy("StatefulSet", "db"))
		r.Expect(server.WorkloadsHook, guardtest.Question(before, after), "^warned: .*may lose its only running pod.*tied to node-0")
		r.dryRunsFail.Store(true)
		r.Expect(server.WorkloadsHook, guardtest.Question(before, after), "^passed")
	}
}

func TestAWarningAboutQuotaHidesNoLackOfRoom(t *testing.T) {
	for cpu, want := range map[string]string{"2": "^warned: [^;]*would stall.*quota team", "9": "^refused: .*tied to node-0, and can never run"} {
		r := newRoomRig(t, 2)
		r.quota("pods=1", "pods=1")
		before, after := r.deployment(1, cpu)
		after.Spec.Replicas, after.Spec.Strategy = new(int32(2)), appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
		after.Spec.Template.Spec.NodeSelector = map[string]string{v1.LabelHostname: "node-0"}
		r.Expect(server.WorkloadsHook, guardtest.Question(before, after), want)
	}

	// This one waits for its second pod, and so deletes nothing until the quota is raised.
	r := newRoomRig(t, 2)
	r.quota("pods=1", "pods=1")
	r.store(r.Nodes, apistub.Node("node-1", "cpu=16"))
	before := r.localDatabase(1)
	after := resized(before, "cpu=9")
	after.Spec.Replicas = new(int32(2))
	r.Expect(server.WorkloadsHook, guardtest.Question(before, after), "^warned: .*may lose .*can never run.*quota team")
}

func TestADryRunTellsOfOthersPodsOnlyWhereItMay(t *testing.T) {
	const stake = "^warned: .*at stake"
	r := newRoomRig(t, 1)
	r.crowd(0, 1, 1, "4")
	before := r.localDatabase(1)
	crowded, tooLarge := resized(before, "cpu=5"), resized(before, "cpu=9")
	r.Expect(server.WorkloadsHook, guardtest.Question(before, crowded, guardtest.DryRun), stake)
	r.MayTellRoom = func(string) bool { return false }
	r.Expect(server.WorkloadsHook, guardtest.Question(before, crowded, guardtest.DryRun), "^passed")
	r.Expect(server.WorkloadsHook, guardtest.Question(before, crowded), stake)
	r.Expect(server.WorkloadsHook, guardtest.Question(before, tooLarge, guardtest.DryRun), "^warned: this update will be refused")
	web, surge := r.deployment(1, "7")
	r.Expect(server.WorkloadsHook, guardtest.Question(web, surge, guardtest.DryRun), "^warned: Deployment web would stall")
}

func TestAnOperatorsUpdateIsJudgedByRoomToo(t *testing.T) {
	r := newRoomRig(t, 2)
	before := custom(t, postgres)
	r.operate(before, func(i int, pod *v1.Pod) {
		pod.UID, pod.Spec.NodeName = types.UID(pod.Name), fmt.Sprint("node-", i)
	})
	for cpu, want := range map[string]string{"8": "^passed", "9": "^warned: Cluster db may lose 1 of its 2 running pods.*at stake"} {
		r.Expect(server.OperatorsHook, guardtest.Question(before, custom(t, postgres, `cpu: "1"`, "cpu: "+cpu)), want)
	}
	r.quota("pods=2", "pods=2")
	more := custom(t, postgres, `cpu: "1"`, "cpu: 9", "instances: 2", "instances: 3")
	r.Expect(server.OperatorsHook, guardtest.Question(before, more), "^warned: .*no node takes its new pod.*quota team")
}

// BenchmarkRoom answers whole requests in a cluster of 5,000 nodes and 150,000 pods.
func BenchmarkRoom(b *testing.B) {
	const count = 5000
	r := newRoomRig(b, count)
	r.crowd(0, count, 29, "100m")
	daemons, image := r.daemons(count, "1")
	r.Measure(b, "daemonset-image", server.WorkloadsHook, guardtest.Question(daemons, image), "^passed")
	for cpu, want := range map[string]string{"2": "passed", "9": "refused"} {
		image.Spec.Template.Spec = ofCPUs(cpu)
		r.Measure(b, "daemonset-"+want, server.WorkloadsHook, guardtest.Question(daemons, image), "^"+want)
	}
	web, update := r.deployment(3, "1")
	r.Measure(b, "surge-passed", server.WorkloadsHook, guardtest.Question(web, update), "^passed")
	update.Spec.Template.Spec = ofCPUs("7")
	r.Measure(b, "surge-warned", server.WorkloadsHook, guardtest.Question(web, update), "^warned")
}
