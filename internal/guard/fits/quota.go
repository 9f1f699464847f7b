package fits

import (
	"context"
	"errors"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/state/preview"
)

// withinQuota declines a workload that its namespace could never create. By trying ever smaller ones, a tenant could
// otherwise measure more of the cluster's free room than it may use.
func (a *Answerer) withinQuota(ctx context.Context, namespace string, q *preview.Question) error {
	quotas, err := a.Client.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return failure(ctx, namespace, err)
	}
	for i := range q.Trials {
		trial, total := &q.Trials[i], v1.ResourceList{}
		for name, amount := range quota.Charge(&trial.Model, time.Now()) {
			amount = amount.DeepCopy()
			amount.Mul(int64(len(trial.Replicas)))
			total[name] = amount
		}
		for j := range quotas.Items {
			limit := &quotas.Items[j]
			if within, _ := quotav1.LessThanOrEqual(total, limit.Status.Hard); !within && quota.Matches(limit, &trial.Model) {
				return errors.New("a workload asks for more than the whole quota " + limit.Name)
			}
		}
	}
	return nil
}
