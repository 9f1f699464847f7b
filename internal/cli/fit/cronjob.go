package fit

import (
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// addsJob tells whether the workload is a CronJob whose next Job needs a place of its own under a quota that counts
// Jobs. It does not if it can have the place of an earlier one, which goes by itself.
func (p *plan) addsJob() bool {
	cron, ok := p.Object.(*batchv1.CronJob)
	if !ok {
		return false
	}
	deletesOwn := cron.Spec.ConcurrencyPolicy == batchv1.ReplaceConcurrent || ptr.Deref(cron.Spec.SuccessfulJobsHistoryLimit, 1) == 0
	for _, live := range p.tenant.live {
		job, isJob := live.Object.(*batchv1.Job)
		if !isJob {
			continue
		}
		if owner := metav1.GetControllerOfNoCopy(job); owner != nil && owner.Kind == p.Ref.Kind && owner.Name == p.Name {
			if active := live.Replicas > 0; active && deletesOwn || job.Spec.TTLSecondsAfterFinished != nil {
				return false
			}
		}
	}
	return true
}
