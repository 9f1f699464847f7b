package workloads

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/state/preview"
)

// forecast works out the course of a change. If that is a loss which is not proven, doubt says why.
// If quota is no obstacle, doubt is any other reason for which the API server turns the new pod down.
func (k *Check) forecast(ctx context.Context, namespace string, c change, limits quota.Rules) (forecast rollout.Forecast, doubt error) {
	state := k.stateFor(namespace, limits, c)
	if c.routine() {
		if forecast = c.play(state); forecast.Outcome == rollout.Finishes {
			return forecast, nil
		}
	}
	next := preview.Take(ctx, k.Client, preview.Subject{Namespace: namespace, Before: c.before, After: c.after}, state)
	switch forecast, doubt = next.Forecast(ctx, state, c.play); {
	case forecast.Outcome == rollout.Finishes:
		return forecast, next.Refusal(ctx)
	case !forecast.Avoidable:
		return forecast, doubt
	}
	// The quota may have been raised a moment ago, by the same commit.
	if err := k.refresh(ctx, namespace, &state.Rules); err != nil {
		return forecast, err
	}
	return next.Forecast(ctx, state, c.play)
}

// addDeviceTemplates lists what few namespaces need, and so is not cached. If that fails, no device claim is charged.
func (k *Check) addDeviceTemplates(ctx context.Context, namespace string, limits *quota.Rules) {
	if !limits.LimitsDeviceClaims() {
		return
	}
	if templates, err := k.Client.ResourceV1().ResourceClaimTemplates(namespace).List(ctx, metav1.ListOptions{}); err == nil {
		limits.DeviceTemplates = pointers(templates.Items)
	}
}

func (c change) play(state rollout.State) rollout.Forecast {
	forecast := rollout.Change(c.before, c.after, state)
	if c.set != nil {
		forecast.Name = c.set.Title()
		forecast.Unproven = !c.certain
		forecast.Avoidable = forecast.Avoidable && c.certain
	}
	return forecast
}

// routine changes come by the thousand and are never denied, so they cost a dry run only before a warning.
func (c change) routine() bool {
	return c.after.Kind == workload.Job || c.set != nil && !c.certain || c.before != nil && !rollout.StartsRollout(c.before, c.after)
}

// refresh replaces the cached quotas and LimitRanges with those that the API server has now.
func (k *Check) refresh(ctx context.Context, namespace string, rules *quota.Rules) error {
	quotas, err := k.Client.CoreV1().ResourceQuotas(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	limitRanges, err := k.Client.CoreV1().LimitRanges(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	rules.Quotas, rules.LimitRanges = pointers(quotas.Items), pointers(limitRanges.Items)
	return nil
}

func pointers[T any](items []T) []*T {
	result := make([]*T, len(items))
	for i := range items {
		result[i] = &items[i]
	}
	return result
}
