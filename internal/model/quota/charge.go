// Package quota says what a pod costs under a ResourceQuota, using the API server's own evaluators.
package quota

import (
	"time"

	v1 "k8s.io/api/core/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/quota/v1/evaluator/core"
	"k8s.io/utils/clock"
)

// The evaluators need a lister only to recount a namespace, and a clock only for Usage; we ask for neither.
var (
	podEvaluator   = core.NewPodEvaluator(nil, nil)
	claimEvaluator = core.NewPersistentVolumeClaimEvaluator(nil)
)

// stoppedClock hands upstream the caller's time.
type stoppedClock struct {
	clock.Clock
	now time.Time
}

func (c stoppedClock) Now() time.Time { return c.now }

// Charge is what the pod counts for at that time, under every quota key that it touches.
// A pod that has ended, or has been terminating past its deadline, counts only as count/pods.
func Charge(pod *v1.Pod, now time.Time) v1.ResourceList {
	charge, _ := core.PodUsageFunc(pod, stoppedClock{now: now}) // Fails only on another type.
	return charge
}

// Matches tells whether the quota governs the pod. A quota that has no status yet governs nothing.
func Matches(quota *v1.ResourceQuota, pod *v1.Pod) bool {
	matches, _ := podEvaluator.Matches(quota, pod) // Fails only on a scope that validation refuses.
	return matches
}

// ClaimCharge is Charge for a volume claim.
func ClaimCharge(claim *v1.PersistentVolumeClaim) v1.ResourceList {
	charge, _ := claimEvaluator.Usage(claim)
	return charge
}

// MatchesClaim is Matches for a volume claim.
func MatchesClaim(quota *v1.ResourceQuota, claim *v1.PersistentVolumeClaim) bool {
	matches, _ := claimEvaluator.Matches(quota, claim)
	return matches
}

// Headroom is hard minus used, and negative where the namespace is over its quota.
// A resource whose use has not been counted yet is left out.
func Headroom(quota *v1.ResourceQuota) v1.ResourceList {
	hard := quotav1.Mask(quota.Status.Hard, quotav1.ResourceNames(quota.Status.Used))
	return quotav1.Subtract(hard, quotav1.Mask(quota.Status.Used, quotav1.ResourceNames(hard)))
}

// Settled is the quota as it will be once its controller has copied spec.hard to the status.
// It shares memory with its argument.
func Settled(quota *v1.ResourceQuota) *v1.ResourceQuota {
	settled := *quota
	settled.Status.Hard = quota.Spec.Hard
	return &settled
}
