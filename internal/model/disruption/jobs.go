package disruption

import (
	"math"
	"slices"
	"strconv"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// FailuresLeft is how many pods like this one a Job replaces after an eviction, which it counts as a failure unless
// its podFailurePolicy says otherwise. A rule on exit codes is not followed, since the code is not known ahead.
func FailuresLeft(job *batchv1.Job, pod *v1.Pod) int {
	switch actionOnEviction(job) {
	case batchv1.PodFailurePolicyActionIgnore:
		return math.MaxInt
	case batchv1.PodFailurePolicyActionFailJob, batchv1.PodFailurePolicyActionFailIndex:
		return 0
	}
	if limit := job.Spec.BackoffLimitPerIndex; limit != nil {
		// A pod without the annotation has had no failure before it.
		if failed, _ := strconv.Atoi(pod.Annotations[batchv1.JobIndexFailureCountAnnotation]); failed >= int(*limit) {
			return 0
		}
	}
	return int(max(0, ptr.Deref(job.Spec.BackoffLimit, 0)-job.Status.Failed))
}

func actionOnEviction(job *batchv1.Job) batchv1.PodFailurePolicyAction {
	if policy := job.Spec.PodFailurePolicy; policy != nil {
		evicted := func(c batchv1.PodFailurePolicyOnPodConditionsPattern) bool {
			return c.Type == v1.DisruptionTarget && c.Status == v1.ConditionTrue
		}
		for _, rule := range policy.Rules {
			if slices.ContainsFunc(rule.OnPodConditions, evicted) {
				return rule.Action
			}
		}
	}
	return batchv1.PodFailurePolicyActionCount
}
