package cluster

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"headroom.internal/headroom/internal/base/names"
)

// LongLease returns the flags that keep a busy machine from costing a scheduler its Lease.
func LongLease() []string {
	return []string{"--leader-elect-lease-duration=5m", "--leader-elect-renew-deadline=4m"}
}

// BePatientWithGuard keeps a busy machine from making calls to the guard time out, and so pass.
func (c *Cluster) BePatientWithGuard(ctx context.Context) error {
	api, longest := c.Client.AdmissionregistrationV1(), new(int32(30))
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		mutating, err := api.MutatingWebhookConfigurations().Get(ctx, names.Guard, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for i := range mutating.Webhooks {
			mutating.Webhooks[i].TimeoutSeconds = longest
		}
		if _, err := api.MutatingWebhookConfigurations().Update(ctx, mutating, metav1.UpdateOptions{}); err != nil {
			return err
		}
		validating, err := api.ValidatingWebhookConfigurations().Get(ctx, names.Guard, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for i := range validating.Webhooks {
			validating.Webhooks[i].TimeoutSeconds = longest
		}
		_, err = api.ValidatingWebhookConfigurations().Update(ctx, validating, metav1.UpdateOptions{})
		return err
	})
}
