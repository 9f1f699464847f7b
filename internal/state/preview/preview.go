// Package preview asks the API server, with a dry run, what pod a workload's template would become once every
// default, mutating policy and webhook has had its turn. The guard and the kubectl plugin both forecast through it.
package preview

import (
	"context"
	"errors"

	v1 "k8s.io/api/core/v1"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/client-go/kubernetes"

	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

var (
	errUnlikeRunning  = errors.New("something changed its running pods that did not act on a dry run")
	errMoreContainers = errors.New("it depends on containers that its operator has added to the running pods")
)

// Subject is a change to a workload.
type Subject struct {
	Namespace string
	// Before is nil for a new workload.
	Before, After *workload.Workload
}

// Preview is the API server's answer about a subject's next pod.
type Preview struct {
	Subject
	client   kubernetes.Interface
	estimate rollout.Estimate
	// pod is nil if no dry run was made, or if it failed with err.
	pod *v1.Pod
	err error
}

// Take makes the dry run. If that fails, the preview goes by an estimate and its forecasts say so.
func Take(ctx context.Context, client kubernetes.Interface, subject Subject, state rollout.State) *Preview {
	p := Estimate(subject, state)
	p.client = client
	p.pod, p.err = dryRun(ctx, client, subject.After.Draft(subject.Namespace, p.estimate.Sibling))
	return p
}

// Estimate asks nobody. It is for a state with rules that the API server does not have yet.
func Estimate(subject Subject, state rollout.State) *Preview {
	return &Preview{Subject: subject, estimate: rollout.EstimatePod(subject.Before, subject.After, state)}
}

// Pod is the next pod, or the best estimate of it. Only its spec is meaningful.
func (p *Preview) Pod() *v1.Pod {
	if p.pod == nil {
		return p.estimate.Pod
	}
	if p.After.Kind == workload.Operated {
		// An operator may add containers that its description does not know, such as a plugin's. No dry run shows those.
		return rollout.WithContainersOf(p.pod, p.estimate.Pod)
	}
	return p.pod
}

// Next is Pod with the labels and owner that its controller would give it. Doubt says why it is not wholly what a dry run showed.
func (p *Preview) Next() (pod *v1.Pod, doubt error) {
	whole := p.Pod()
	if doubt = p.err; p.pod != nil && whole != p.pod {
		doubt = errMoreContainers
	}
	return &v1.Pod{ObjectMeta: p.After.Draft(p.Namespace, p.estimate.Sibling).ObjectMeta, Spec: whole.Spec}, doubt
}

// Failed tells whether a doubt is that the dry run returned no pod.
func Failed(doubt error) bool { return doubt != nil && !errors.Is(doubt, errMoreContainers) }

// SchedulerName is the scheduler that the API server gave the pod to. It is empty if the dry run told nothing.
func (p *Preview) SchedulerName() string {
	if p.pod == nil {
		return ""
	}
	return p.pod.Spec.SchedulerName
}

// Forecast plays a change with the previewed pod. If the forecast is a loss that is not proven, doubt says why.
func (p *Preview) Forecast(ctx context.Context, state rollout.State, play func(rollout.State) rollout.Forecast) (forecast rollout.Forecast, doubt error) {
	previewed := state
	previewed.NextPod = p.pod
	forecast = play(previewed)
	if whole := p.Pod(); p.pod != nil && whole != p.pod {
		proven := forecast.Outcome == rollout.Loses
		previewed.NextPod = whole
		if forecast = play(previewed); forecast.Outcome == rollout.Loses && !proven {
			return forecast, errMoreContainers
		}
	}
	switch {
	case forecast.Outcome != rollout.Loses:
		return forecast, nil
	case p.err != nil && len(forecast.Obstacles) > 0 && blamesPod(ctx, p.client, p.Namespace, p.err):
		// A LimitRange turns a pod down before any webhook can hand it back.
		return forecast, nil
	case p.err != nil:
		return forecast, p.err
	case play(state).Outcome == rollout.Loses:
		return forecast, nil
	}
	return forecast, p.checkAgainstRunning(ctx, state)
}

// Refusal is the API server's reason for turning down the replacement of a pod that exists, or nil. It proves no loss:
// what the pod lacks, such as its ServiceAccount, may be applied next.
func (p *Preview) Refusal(ctx context.Context) error {
	if p.err != nil && p.estimate.Sibling != nil && blamesPod(ctx, p.client, p.Namespace, p.err) {
		return p.err
	}
	return nil
}

// checkAgainstRunning looks for a mutation that a preview misses, because it skips dry runs or acts only on a
// controller's requests. Such a mutation shows on the running pods, but not on a preview of their own template.
func (p *Preview) checkAgainstRunning(ctx context.Context, state rollout.State) error {
	if p.Before == nil {
		return nil
	}
	alike := func(a, b *v1.Pod) bool { return quotav1.Equals(quota.Charge(a, state.Now), quota.Charge(b, state.Now)) }
	plain, running := state.Pod(p.Before.Template), rollout.EstimatePod(p.Before, p.Before, state)
	if alike(plain, running.Pod) {
		return nil
	}
	again, err := dryRun(ctx, p.client, p.Before.Draft(p.Namespace, running.Sibling))
	if err != nil {
		return err
	}
	if alike(again, plain) || len(state.Forbids(again)) > len(state.Forbids(running.Pod)) {
		return errUnlikeRunning
	}
	return nil
}
