package fit

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/state/preview"
)

// askGuard has the guard judge the nodes, for a user who may not read enough of them. One no is an answer already.
func askGuard(ctx context.Context, c *source.Cluster, trials []*trial, companions []runtime.Object) {
	if len(trials) == 0 || slices.ContainsFunc(trials, func(t *trial) bool { return t.result.Verdict == answer.DoesNotFit }) {
		return
	}
	question, err := newQuestion(trials, companions)
	var fits []bool
	if err == nil {
		fits, err = preview.Ask(ctx, c.Interface, trials[0].Ref.Namespace, question)
	}
	if err != nil {
		trials[len(trials)-1].note("The guard could not judge the nodes for you: %v.", err)
		return
	}
	for i, t := range trials {
		t.result.ByGuard = true
		if !fits[i] {
			t.result.Verdict = answer.DoesNotFit
		} else if t.known() {
			t.result.Verdict = answer.Fits
		}
	}
}

func newQuestion(trials []*trial, companions []runtime.Object) (preview.Question, error) {
	namespace := trials[0].Ref.Namespace
	q := preview.Question{Claims: overlay[*v1.PersistentVolumeClaim](nil, companions, namespace)}
	if slices.ContainsFunc(companions, unknownToGuard) {
		return q, errors.New("it goes by the cluster's volumes, storage classes and device claims, so apply those first")
	}
	room := preview.MaxPods
	for _, t := range trials {
		switch room -= max(0, int(t.Replicas)-countBound(t.current)); {
		case t.Ref.Namespace != namespace:
			return q, errors.New("it answers about one namespace at a time")
		case t.Kind == workload.DaemonSet:
			return q, errors.New("a DaemonSet's pods depend on the nodes")
		case room < 0:
			return q, fmt.Errorf("it places at most %d pods", preview.MaxPods)
		}
		q.Trials = append(q.Trials, t.asTrial())
	}
	return q, nil
}

func unknownToGuard(companion runtime.Object) bool {
	switch companion.(type) {
	case *v1.PersistentVolume, *storagev1.StorageClass, *resourcev1.ResourceClaim, *resourcev1.ResourceClaimTemplate:
		return true
	}
	return false
}

func (p *plan) asTrial() preview.Trial {
	trial, script, gone := preview.Trial{Model: *source.Trim(p.model)}, p.script(nil), map[*v1.Pod]bool{}
	leave := func(pods []*v1.Pod) (uids []types.UID) {
		for _, pod := range pods {
			if !gone[pod] {
				gone[pod], uids = true, append(uids, pod.UID)
			}
		}
		return uids
	}
	for n := range script.Steps {
		step := script.Step(n)
		replica := preview.Replica{Leaving: leave(step.Leaving), Claims: step.Claims}
		if len(p.Claims) > 0 {
			replica.Volumes = step.Pod.Spec.Volumes
		}
		trial.Replicas = append(trial.Replicas, replica)
	}
	trial.Leaving = leave(script.Leaving)
	return trial
}
