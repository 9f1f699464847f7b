package workload

import (
	"cmp"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
)

// unborn stands for the hash or UID of an object that does not exist yet.
const unborn = "new"

// Draft is a pod as the workload's controller would send it to the API server. A webhook may look up a pod's owner,
// as the Vertical Pod Autoscaler's does, so the draft has the owner of sibling: a pod of the workload, or nil.
func (w *Workload) Draft(namespace string, sibling *v1.Pod) *v1.Pod {
	template := w.Template.DeepCopy()
	owner := metav1.OwnerReference{
		APIVersion: appsv1.SchemeGroupVersion.String(), Kind: string(w.Kind), Name: w.Name, UID: cmp.Or(w.UID, unborn), Controller: new(true),
	}
	pod := &v1.Pod{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Annotations: template.Annotations}}
	added := labels.Set{}
	switch w.Kind {
	case Deployment:
		added[appsv1.DefaultDeploymentUniqueLabelKey] = unborn
		owner.Kind, owner.Name, owner.UID = string(ReplicaSet), w.Name+"-"+unborn, unborn
		if sibling != nil {
			if set := metav1.GetControllerOfNoCopy(sibling); set != nil {
				owner.Name, owner.UID = set.Name, set.UID
			}
		}
	case StatefulSet:
		// An update starts with the highest ordinal.
		first, _, end := w.Ordinals()
		ordinal := strconv.FormatInt(max(first, end-1), 10)
		pod.Name = w.Name + "-" + ordinal
		pod.Spec.Volumes = w.Volumes(pod.Spec.Volumes, pod.Name)
		added = labels.Set{appsv1.ControllerRevisionHashLabelKey: unborn, appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: ordinal}
	case DaemonSet:
		added[appsv1.ControllerRevisionHashLabelKey] = unborn
		daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
	case Job:
		owner.APIVersion = batchv1.SchemeGroupVersion.String()
	case Operated:
		owner.APIVersion, owner.Kind = w.Custom.ToAPIVersionAndKind()
		pod.Spec.Volumes = w.Volumes(pod.Spec.Volumes, unborn)
	case ReplicaSet:
	}
	pod.GenerateName, pod.Labels, pod.OwnerReferences = owner.Name+"-", labels.Merge(template.Labels, added), []metav1.OwnerReference{owner}
	return pod
}

// Volumes gives a pod the volumes of the workload's claim templates, in place of any that have their names.
func (w *Workload) Volumes(own []v1.Volume, pod string) []v1.Volume {
	volumes := slices.Clone(own)
	for i := range w.Claims {
		claim := &w.Claims[i]
		volumes = slices.DeleteFunc(volumes, func(v v1.Volume) bool { return v.Name == claim.Name })
		volumes = append(volumes, v1.Volume{Name: claim.Name, VolumeSource: v1.VolumeSource{
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: ClaimName(claim, pod)},
		}})
	}
	return volumes
}

// ClaimName names the claim that a StatefulSet makes from the template for that pod.
func ClaimName(template *v1.PersistentVolumeClaim, pod string) string {
	return template.Name + "-" + pod
}
