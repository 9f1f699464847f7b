package simulate

import (
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/component-helpers/storage/volume"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"

	"headroom.internal/headroom/internal/model/quota"
)

// addVolumeClaim assumes that the claim is created, unless it exists, and that the cluster binds it if it would.
func (s *Simulator) addVolumeClaim(claim *v1.PersistentVolumeClaim) (created bool) {
	claims := s.informers.Core().V1().PersistentVolumeClaims().Informer()
	if exists(claims, claim) {
		return false
	}
	classes := s.informers.Storage().V1().StorageClasses().Lister()
	known, _ := classes.List(labels.Everything()) // A store in memory never fails.
	claim = claim.DeepCopy()
	claim.Spec = quota.Rules{StorageClasses: known}.Claim(&claim.Spec).Spec
	corev1.SetObjectDefaults_PersistentVolumeClaim(claim)
	s.addNew(claims, claim)

	if delayed, _ := volume.IsDelayBindingMode(claim, classes); !delayed || claim.Spec.VolumeName != "" {
		s.bindAtOnce(claim)
	}
	return true
}

// bindAtOnce plays the volume controller, which binds such a claim before the scheduler sees its pod.
func (s *Simulator) bindAtOnce(claim *v1.PersistentVolumeClaim) {
	volumes := s.informers.Core().V1().PersistentVolumes()
	var match *v1.PersistentVolume
	if claim.Spec.VolumeName != "" {
		match, _ = volumes.Lister().Get(claim.Spec.VolumeName)
	} else {
		all, _ := volumes.Lister().List(labels.Everything())
		var usable []*v1.PersistentVolume
		for _, candidate := range all {
			if volume.CheckAccessModes(claim, candidate) {
				usable = append(usable, candidate)
			}
		}
		if match, _ = volume.FindMatchingVolume(claim, usable, nil, nil, false, true); match == nil {
			match = s.provision(claim)
		}
	}
	if match == nil || match.Spec.ClaimRef != nil && !volume.IsVolumeBoundToClaim(match, claim) {
		return
	}
	match.Spec.ClaimRef = &v1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID}
	claim.Spec.VolumeName = match.Name
	claim.Status.Phase = v1.ClaimBound
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volume.AnnBindCompleted, "yes")
}

// provision makes a volume that every node can reach, since where a provisioner will put one cannot be known.
func (s *Simulator) provision(claim *v1.PersistentVolumeClaim) *v1.PersistentVolume {
	class, err := s.informers.Storage().V1().StorageClasses().Lister().Get(volume.GetPersistentVolumeClaimClass(claim))
	if err != nil || class.Provisioner == volume.NotSupportedProvisioner {
		return nil
	}
	made := &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "pvc-" + string(claim.UID)}}
	made.Spec.CSI = &v1.CSIPersistentVolumeSource{Driver: class.Provisioner, VolumeHandle: made.Name}
	s.addNew(s.informers.Core().V1().PersistentVolumes().Informer(), made)
	return made
}

// addEphemeralClaims plays the controller that makes a claim for each of a new pod's ephemeral volumes.
func (s *Simulator) addEphemeralClaims(pod *v1.Pod) {
	for _, source := range pod.Spec.Volumes {
		if source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil {
			s.addVolumeClaim(&v1.PersistentVolumeClaim{
				ObjectMeta: ownedBy(pod, ephemeral.VolumeClaimName(pod, &source)),
				Spec:       source.Ephemeral.VolumeClaimTemplate.Spec,
			})
		}
	}
}

func ownedBy(pod *v1.Pod, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: pod.Namespace, Name: name,
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, v1.SchemeGroupVersion.WithKind("Pod"))}}
}
