package cli

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"headroom.internal/headroom/internal/model/scaleup"
	"headroom.internal/headroom/test/apistub"
	"headroom.internal/headroom/test/objects"
	"headroom.internal/headroom/test/operators"
)

func TestFitKeepsWhatApplyWouldKeep(t *testing.T) {
	type edit func(*appsv1.Deployment)
	web := func(image string, change edit) *appsv1.Deployment {
		d := objects.Deployment("web", 2, sized("cpu=3"))
		d.APIVersion, d.Kind, d.Namespace, d.Spec.Template.Spec.Containers[0].Image = "apps/v1", "Deployment", apistub.Namespace, image
		change(d)
		return d
	}
	asIs := func(*appsv1.Deployment) {}
	noSurge := func(d *appsv1.Deployment) {
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}
	}
	selecting := func(d *appsv1.Deployment) {
		noSurge(d)
		d.Spec.Template.Spec.NodeSelector = map[string]string{"pool": "gone"}
	}
	live := func(patched, recorded edit) all {
		d, nodes := web("app:1", patched), []string{"a", "b"}
		if recorded != nil {
			record, _ := json.Marshal(web("app:1", recorded))
			d.Annotations = map[string]string{v1.LastAppliedConfigAnnotation: string(record)}
		}
		return apistub.Deployed(d, func(pod *v1.Pod) {
			apistub.Running(pod, nodes[0])
			nodes = nodes[1:]
		})
	}
	update, uncounted := all{web("app:2", asIs)}, all{web("app:2", func(d *appsv1.Deployment) { d.Spec.Replicas = nil })}
	expectFits(t, map[string]fitCase{
		"a patched strategy":         {live(noSurge, asIs), update, 0, []string{"2 of 2", "strategy that it has in the cluster", "!resets it"}},
		"one that the files dropped": {live(noSurge, noSurge), update, 1, []string{"stall"}},
		"one with no record":         {live(noSurge, nil), update, 0, []string{"resets it"}},
		"a patched template":         {live(selecting, asIs), update, 1, []string{"0 of 2"}},
		"replicas that were dropped": {live(noSurge, asIs), uncounted, 0, []string{"1 of 1"}},
		"replicas with no record":    {live(noSurge, nil), uncounted, 0, []string{"2 of 2"}},
	})
}

// stranded is a StatefulSet whose update, from one size to a size that no node has, has left its pod Pending.
func stranded(before string, change func(*appsv1.StatefulSet)) all {
	db := objects.StatefulSet("db", 1, sized("cpu=9"))
	db.Namespace, db.Status = apistub.Namespace, appsv1.StatefulSetStatus{Replicas: 1, UpdatedReplicas: 1, CurrentRevision: "db-1", UpdateRevision: "db-2"}
	change(db)
	pod := apistub.Held(apistub.Pod("db-0", objects.Burstable("cpu=9")), "no")
	pod.Labels[appsv1.ControllerRevisionHashLabelKey] = "db-2"
	apistub.Own(db, pod)
	live := all{db, pod}
	for i, set := range []*appsv1.StatefulSet{objects.StatefulSet("db", 1, sized(before)), db} {
		data, _ := json.Marshal(set)
		revision := &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("db-", i+1)}, Revision: int64(i + 1), Data: runtime.RawExtension{Raw: data}}
		apistub.Own(db, revision)
		live = append(live, revision)
	}
	return live
}

func TestFitTellsThatARollbackLeavesAPodToDelete(t *testing.T) {
	parallel := func(db *appsv1.StatefulSet) { db.Spec.PodManagementPolicy = appsv1.ParallelPodManagement }
	rollback := all{objects.StatefulSet("db", 1, sized("cpu=1"))}
	expectFits(t, map[string]fitCase{
		"in order":    {stranded("cpu=1", func(*appsv1.StatefulSet) {}), rollback, 0, []string{"will not replace it", "kubectl delete pod db-0 -n team"}},
		"in parallel": {stranded("cpu=1", parallel), rollback, 0, []string{"!delete pod"}},
	})
}

func TestWhyOffersToUndoAnUpdateThatLostAPod(t *testing.T) {
	asIs, finished := func(*appsv1.StatefulSet) {}, func(db *appsv1.StatefulSet) { db.Status.CurrentRevision = "db-2" }
	says(t, smallCluster(t, stranded("cpu=1", asIs)...).Kubeconfig(), "why statefulset/db", "rollout undo statefulset/db --to-revision=1", "delete pod db-0")
	expect(t, smallCluster(t, stranded("cpu=8", asIs)...), "why statefulset/db", 1, "!undo")
	expect(t, smallCluster(t, stranded("cpu=1", finished)...), "why statefulset/db", 1, "!undo")
}

func TestADaemonSetIsOfferedNoNewNode(t *testing.T) {
	busy := apistub.Running(apistub.Pod("busy", objects.Burstable("cpu=3")), "a")
	expect(t, smallCluster(t, busy), "fit -f "+manifestOf(t, objects.DaemonSet("logs", sized("cpu=2"))), 1, "lower the request or free that much.", "!add a node")
}

func TestTheAutoscalerIsSpokenOfOnceAndTruly(t *testing.T) {
	c := newBrokenUp()
	c.b.Spec.Unschedulable = true
	apistub.Held(c.held, "No zone has room. "+scaleup.TurnedOff)
	stdout, _, _ := run(t, c.serve(t), "why", "held")
	if text := strings.Join(strings.Fields(stdout), " "); strings.Count(text, "autoscaler will not see") != 1 || strings.Contains(text, scaleup.TurnedOff) {
		t.Errorf("why says:\n%s", stdout)
	}
	wide := objects.Deployment("wide", 5, c.held.Spec)
	says(t, c.serve(t), "fit -f "+manifestOf(t, wide), "will not add a node for the next replica")
	c.a.Labels, c.held.Spec.NodeSelector = map[string]string{v1.LabelHostname: "a"}, map[string]string{v1.LabelHostname: "a"}
	neverSays(t, c.serve(t), "why held", "autoscaler", "add a node")
}

func TestWhyTellsThePinningOfANewPodFromThatOfTheOld(t *testing.T) {
	d := objects.Deployment("fw", 1, objects.Spec(objects.Guaranteed("cpu=2"+onePage)))
	d.Namespace = apistub.Namespace
	old := apistub.Deployed(d.DeepCopy(), func(pod *v1.Pod) { apistub.Running(pod, "a") })
	d.Spec.Template.Spec.Containers[0].Image = "app:2"
	next := apistub.Deployed(d, func(pod *v1.Pod) { apistub.Held(pod, "no") })
	set, pod := next[1].(*appsv1.ReplicaSet), next[2].(*v1.Pod)
	set.Name, set.UID, pod.Name, pod.UID = "fw-2", "fw-2", "fw-2-0", "fw-2-0"
	apistub.Own(set, pod)
	says(t, smallCluster(t, slices.Concat(next, old[1:])...).Kubeconfig(), "why deployment/fw", "Old pod: fw-1-0 Pinned:", "1 pod on a", "Pod: fw-2-0 Pinned:", "it has no node")
}

func TestRefusalsComeFirst(t *testing.T) {
	stray := operators.Parse(t, `{apiVersion: v1, kind: ConfigMap, metadata: {name: lost, namespace: elsewhere}}`)
	file := manifestOf(t, objects.Deployment("web", 1, sized("cpu=1")), stray)
	if stdout, _, code := run(t, smallCluster(t).Kubeconfig(), "fit", "-n", apistub.Namespace, "-f", file); code != 1 || !strings.HasPrefix(stdout, "Refused: ") {
		t.Errorf("exits %d with:\n%s", code, stdout)
	}
}

func TestQuotaSaysWhatItDidNotWeigh(t *testing.T) {
	expect(t, smallCluster(t, apistub.Quota("q", "limits.cpu=2", "")), "quota -A", 0, "quotas of team bound only under limits.*", "None of these quotas keeps")
	expect(t, smallCluster(t, apistub.Quota("q", "limits.cpu=2", ""), apistub.Quota("r", "cpu=1", "")), "quota -A", 0, "!limits.*")
}
