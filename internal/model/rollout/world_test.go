package rollout

import (
	"encoding/json"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/test/objects"
)

const appUID = "app-uid"

func cpus(n int) v1.PodSpec { return objects.Spec(objects.Guaranteed(fmt.Sprint("cpu=", n))) }

// newImage makes a template differ from one of the same size.
func newImage(spec v1.PodSpec) v1.PodSpec {
	spec.Containers[0].Image = "app:2"
	return spec
}

func read(object runtime.Object) *workload.Workload {
	w := workload.Of(object)
	w.UID = appUID
	return w
}

func deployment(replicas int32, spec v1.PodSpec, surge, unavailable string) *workload.Workload {
	d := objects.Deployment("app", replicas, spec)
	switch surge {
	case "recreate":
		d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	case "paused":
		d.Spec.Paused = true
	default:
		d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.Parse(surge)), MaxUnavailable: new(intstr.Parse(unavailable))}
	}
	return read(d)
}

func statefulSet(replicas int32, spec v1.PodSpec, edits ...func(*appsv1.StatefulSetSpec)) *workload.Workload {
	s := objects.StatefulSet("app", replicas, spec)
	s.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{}
	for _, edit := range edits {
		edit(&s.Spec)
	}
	return read(s)
}

func partition(n int32) func(*appsv1.StatefulSetSpec) {
	return func(s *appsv1.StatefulSetSpec) { s.UpdateStrategy.RollingUpdate.Partition = &n }
}

func unavailable(value string) func(*appsv1.StatefulSetSpec) {
	return func(s *appsv1.StatefulSetSpec) {
		s.UpdateStrategy.RollingUpdate.MaxUnavailable = new(intstr.Parse(value))
	}
}

func daemonSet(spec v1.PodSpec, surge, unavailable string) *workload.Workload {
	d := objects.DaemonSet("app", spec)
	d.Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.Parse(surge)), MaxUnavailable: new(intstr.Parse(unavailable))}
	return read(d)
}

// world builds a namespace as the controllers would leave it.
type world struct{ State }

// run adds a revision of the workload with running pods of the ordinals, or on the nodes, from first up to end.
func (w *world) run(of *workload.Workload, first, end int, edits ...func(*v1.Pod)) *world {
	key := fmt.Sprint("revision-", len(w.Revisions))
	owner := metav1.OwnerReference{Kind: string(of.Kind), Name: of.Name, UID: of.UID, Controller: new(true)}
	meta := metav1.ObjectMeta{
		Name: key, UID: types.UID(key), OwnerReferences: []metav1.OwnerReference{owner}, CreationTimestamp: metav1.Unix(int64(len(w.Revisions)), 0),
		Labels: map[string]string{appsv1.ControllerRevisionHashLabelKey: key},
	}
	if of.Kind == workload.Deployment {
		template := of.Template.DeepCopy()
		template.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = key
		w.Revisions = append(w.Revisions, workload.RevisionOf(&appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Template: *template}}))
		owner.Kind, owner.UID = string(workload.ReplicaSet), meta.UID
	} else {
		patch, _ := json.Marshal(appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Template: *of.Template}})
		w.Revisions = append(w.Revisions, workload.RevisionOf(&appsv1.ControllerRevision{ObjectMeta: meta, Data: runtime.RawExtension{Raw: patch}}))
	}
	for i := first; i < end; i++ {
		pod := w.Pod(of.Template)
		pod.Name, pod.Labels, pod.OwnerReferences = fmt.Sprint("app-", i), meta.Labels, []metav1.OwnerReference{owner}
		pod.Spec.NodeName, pod.Status.Phase = fmt.Sprint("node-", i), v1.PodRunning
		for _, edit := range edits {
			edit(pod)
		}
		w.Pods = append(w.Pods, NewPod(pod))
	}
	return w
}

func settled(of *workload.Workload) *world { return new(world).run(of, 0, int(of.Replicas)) }

func (w *world) nodes(count int) *world {
	for i := range count {
		w.Nodes = append(w.Nodes, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("node-", i)}})
	}
	return w
}

// limit adds a quota, with the use of the pods so far.
func (w *world) limit(hard string, scopes ...v1.ResourceQuotaScope) *world {
	q := objects.Quota(fmt.Sprint("q", len(w.Quotas)+1), hard)
	q.Spec.Scopes, q.Status.Hard, q.Status.Used = scopes, q.Spec.Hard, quotav1.Subtract(q.Spec.Hard, q.Spec.Hard)
	for _, pod := range w.Pods {
		if quota.Matches(q, pod.Pod) {
			q.Status.Used = quotav1.Add(q.Status.Used, quotav1.Mask(quota.Charge(pod.Pod, time.Time{}), quotav1.ResourceNames(q.Spec.Hard)))
		}
	}
	w.Quotas = append(w.Quotas, q)
	return w
}

func (w *world) with(edit func(*world)) *world {
	edit(w)
	return w
}
