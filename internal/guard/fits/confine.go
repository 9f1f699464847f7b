package fits

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	podutil "k8s.io/kubernetes/pkg/api/pod"
	versionedpodutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/kubernetes/pkg/apis/core"
	corev1 "k8s.io/kubernetes/pkg/apis/core/v1"
	"k8s.io/kubernetes/pkg/apis/core/validation"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/simulate"
	"headroom.internal/headroom/internal/state/preview"
)

const (
	maxTrials = 100
	maxClaims = 5 * preview.MaxPods
)

// confine holds a question to its namespace, and to objects that the API server would take. Nothing else has
// checked it, and the scheduler's filters trust their input.
func confine(q *preview.Question, namespace string) error {
	pods, claims := 0, slices.Clone(q.Claims)
	for _, trial := range q.Trials {
		pods += len(trial.Replicas)
		for _, replica := range trial.Replicas {
			claims = append(claims, replica.Claims...)
		}
	}
	if len(q.Trials) == 0 || len(q.Trials) > maxTrials || pods > preview.MaxPods || len(claims) > maxClaims {
		return fmt.Errorf("a question may hold at most %d workloads, %d pods and %d claims", maxTrials, preview.MaxPods, maxClaims)
	}
	for _, claim := range claims {
		if err := confineClaim(claim, namespace); err != nil {
			return err
		}
	}
	for i := range q.Trials {
		trial := &q.Trials[i]
		if err := confinePod(&trial.Model, namespace); err != nil {
			return err
		}
		for _, replica := range trial.Replicas {
			holder := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Name: "holder"}}, Volumes: replica.Volumes}}
			if replica.Volumes != nil {
				if err := confinePod(holder, namespace); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func confineClaim(claim *v1.PersistentVolumeClaim, namespace string) error {
	if claim == nil {
		return errors.New("a claim is empty")
	}
	*claim = v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: claim.Name}, Spec: claim.Spec}
	corev1.SetObjectDefaults_PersistentVolumeClaim(claim)
	internal := &core.PersistentVolumeClaim{}
	_ = corev1.Convert_v1_PersistentVolumeClaim_To_core_PersistentVolumeClaim(claim, internal, nil) // Never fails.
	options := validation.ValidationOptionsForPersistentVolumeClaim(internal, nil)
	return invalid("claim", validation.ValidatePersistentVolumeClaimSpec(&internal.Spec, field.NewPath("spec"), options))
}

func confinePod(pod *v1.Pod, namespace string) error {
	maps.DeleteFunc(pod.Annotations, func(key, _ string) bool {
		return key != names.PolicyAnnotation && !strings.HasPrefix(key, v1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix)
	})
	*pod = v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "replica", Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	// An operator's template need not be a whole pod, and the rest has no bearing on where it fits.
	for c := range versionedpodutil.ContainerIter(&pod.Spec, versionedpodutil.InitContainers|versionedpodutil.Containers) {
		security := c.SecurityContext
		*c = v1.Container{Name: c.Name, Image: "image", Resources: c.Resources, Ports: c.Ports, RestartPolicy: c.RestartPolicy}
		if security != nil {
			c.SecurityContext = &v1.SecurityContext{AppArmorProfile: security.AppArmorProfile}
		}
	}
	corev1.SetObjectDefaults_Pod(pod)
	// The policies that may forbid these to the tenant have seen only the pod that carried the question.
	if pod.Spec.NodeName != "" || len(schedutil.GetHostPorts(pod)) > 0 {
		return errors.New("it names a node or a host port, and the answer would tell what others use there")
	}
	if simulate.LooksElsewhere(pod) {
		return errors.New("its pod affinity looks at other namespaces, whose pods the answer would tell of")
	}
	// The API server has folded these into the selectors, after which validation would call them repeats.
	for i := range pod.Spec.TopologySpreadConstraints {
		pod.Spec.TopologySpreadConstraints[i].MatchLabelKeys = nil
	}
	for _, term := range simulate.AffinityTerms(pod) {
		term.MatchLabelKeys, term.MismatchLabelKeys = nil, nil
	}
	internal := &core.Pod{}
	_ = corev1.Convert_v1_Pod_To_core_Pod(pod, internal, nil) // Never fails.
	options := podutil.GetValidationOptionsFromPodSpecAndMeta(&internal.Spec, nil, &internal.ObjectMeta, nil)
	return invalid("pod", validation.ValidatePodSpec(&internal.Spec, &internal.ObjectMeta, field.NewPath("spec"), options))
}

func invalid(what string, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	return fmt.Errorf("a %s is invalid: %w", what, errs[0])
}
