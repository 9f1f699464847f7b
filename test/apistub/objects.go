package apistub

import (
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	appsdefaults "k8s.io/kubernetes/pkg/apis/apps/v1"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"

	"headroom.internal/headroom/test/objects"
)

// These build objects as the API server, the controllers and the kubelets would have left them an hour ago.

func anHourAgo() metav1.Time { return metav1.NewTime(time.Now().Add(-time.Hour)) }

// Node is Ready, with room in the form that objects.Resources reads. Unless listed, it has 64Gi and takes 110 pods.
func Node(name, allocatable string) *v1.Node {
	room := objects.Resources("pods=110 memory=64Gi " + allocatable)
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name, v1.LabelOSStable: "linux"}},
		Status: v1.NodeStatus{Capacity: room, Allocatable: room.DeepCopy(),
			Conditions: []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue, LastTransitionTime: anHourAgo()}}},
	}
}

// Pod has no node, and no scheduler has looked at it.
func Pod(name string, containers ...v1.Container) *v1.Pod {
	pod := objects.Pod(name, objects.Spec(containers...))
	pod.Namespace, pod.UID, pod.CreationTimestamp = Namespace, types.UID("pod-"+name), anHourAgo()
	pod.Status.Phase = v1.PodPending
	coredefaults.SetObjectDefaults_Pod(pod)
	return pod
}

// Held gives a pod the message of a scheduler that found no node for it.
func Held(pod *v1.Pod, message string) *v1.Pod {
	pod.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable, Message: message}}
	return pod
}

// Running puts a pod on a node, where it is ready.
func Running(pod *v1.Pod, node string) *v1.Pod {
	pod.Spec.NodeName = node
	pod.Status = v1.PodStatus{Phase: v1.PodRunning, StartTime: &pod.CreationTimestamp, Conditions: []v1.PodCondition{{Type: v1.PodReady, Status: v1.ConditionTrue}}}
	return pod
}

// Rejected has a node's kubelet reject a pod with OutOfcpu.
func Rejected(pod *v1.Pod, node string) *v1.Pod {
	pod.Spec.NodeName = node
	pod.Status = v1.PodStatus{Phase: v1.PodFailed, StartTime: &pod.CreationTimestamp, Reason: "OutOfcpu",
		Message: "Pod was rejected: Node didn't have enough resource: cpu, requested: 2000, used: 0, capacity: 1000"}
	return pod
}

// Quota has been counted by its controller. What used leaves out is zero.
func Quota(name, hard, used string) *v1.ResourceQuota {
	quota := objects.Quota(name, hard)
	quota.Status = v1.ResourceQuotaStatus{Hard: objects.Resources(hard), Used: objects.Resources(used)}
	for name := range quota.Spec.Hard {
		if _, counted := quota.Status.Used[name]; !counted {
			quota.Status.Used[name] = resource.Quantity{}
		}
	}
	return quota
}

// Own makes one object the controller of another. The owner gets a UID if it has none.
func Own(owner runtime.Object, owned metav1.Object) {
	kind := owner.GetObjectKind().GroupVersionKind()
	if kinds, _, err := scheme.Scheme.ObjectKinds(owner); err == nil {
		kind = kinds[0]
	}
	meta := owner.(metav1.Object)
	if meta.GetUID() == "" {
		meta.SetUID(types.UID(strings.ToLower(kind.Kind) + "-" + meta.GetName()))
	}
	owned.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(meta, kind)})
}

// Deployed returns a Deployment, its ReplicaSet and its pods, each of which is left as finish leaves it.
func Deployed(d *appsv1.Deployment, finish func(*v1.Pod)) []runtime.Object {
	appsdefaults.SetObjectDefaults_Deployment(d)
	d.Status = appsv1.DeploymentStatus{Replicas: *d.Spec.Replicas, UpdatedReplicas: *d.Spec.Replicas}
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: d.Namespace, Name: d.Name + "-1"},
		Spec: appsv1.ReplicaSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}}
	Own(d, set)
	all := []runtime.Object{d, set}
	for i := range *d.Spec.Replicas {
		pod := Pod(fmt.Sprint(set.Name, "-", i))
		pod.Namespace, pod.Labels, pod.Spec = d.Namespace, d.Spec.Template.Labels, *d.Spec.Template.Spec.DeepCopy()
		Own(set, pod)
		finish(pod)
		all = append(all, pod)
	}
	return all
}
