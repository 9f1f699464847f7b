package main

import (
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// An action is what a user does in one step of a story. Taking it does not wait for its effects.
type action interface {
	fmt.Stringer
	take(context.Context, *stage) error
}

// A denial is the API server's refusal of a write to a workload. Unlike other errors, it is a part of the story.
type denial struct {
	workload string
	error
}

func denialOf(w workload, err error) error {
	if apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return denial{w.name, err}
	}
	return err
}

type create struct {
	workload
	// slowVictims keeps the pods that it preempts in Terminating until the rest has settled.
	slowVictims bool
}

func (a create) String() string {
	if a.slowVictims {
		return fmt.Sprintf("create %s; its victims are slow to stop", a.workload)
	}
	return fmt.Sprint("create ", a.workload)
}

func (a create) take(ctx context.Context, st *stage) error {
	if a.slowVictims {
		st.delayStops(st.names())
	}
	st.attempts[a.name]++
	if err := st.side.cluster.Objects.Create(ctx, st.object(a.workload)); err != nil {
		return denialOf(a.workload, err)
	}
	st.workloads[a.name] = a.workload
	return nil
}

// An update starts a rollout.
type update struct{ workload }

func (a update) String() string { return fmt.Sprint("roll out a new image of ", a.workload) }

func (a update) take(ctx context.Context, st *stage) error {
	if err := st.side.cluster.Objects.Update(ctx, st.object(a.workload)); err != nil {
		return denialOf(a.workload, err)
	}
	st.workloads[a.name] = a.workload
	return nil
}

// A resize changes a bare pod in place.
type resize struct{ workload }

func (a resize) String() string { return fmt.Sprintf("resize %s to %s CPUs", a.name, a.cpu) }

func (a resize) take(ctx context.Context, st *stage) error {
	pods := st.side.cluster.Client.CoreV1().Pods(st.namespace(a.tenant))
	return denialOf(a.workload, retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		pod, err := pods.Get(ctx, a.name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		resources, wanted := pod.Spec.Containers[0].Resources, a.container().Resources.Requests[v1.ResourceCPU]
		if resources.Requests[v1.ResourceCPU] = wanted; a.guaranteed {
			resources.Limits[v1.ResourceCPU] = wanted
		}
		_, err = pods.UpdateResize(ctx, a.name, pod, metav1.UpdateOptions{})
		return err
	}))
}

type remove struct {
	names []string
	// slowly keeps their pods in Terminating until finishStops.
	slowly bool
}

func (a remove) String() string {
	text := "delete " + strings.Join(a.names, ", ")
	if a.slowly {
		text += ", slow to stop"
	}
	return text
}

func (a remove) take(ctx context.Context, st *stage) error {
	if a.slowly {
		st.delayStops(a.names)
	}
	for _, name := range a.names {
		w, ok := st.workloads[name]
		if !ok {
			continue
		}
		if err := st.side.cluster.Objects.Delete(ctx, st.object(w)); client.IgnoreNotFound(err) != nil {
			return err
		}
		delete(st.workloads, name)
	}
	return nil
}

type finishStops struct{}

func (finishStops) String() string { return "the slow pods stop" }

func (finishStops) take(_ context.Context, st *stage) error {
	st.finishStops()
	return nil
}

type setQuota struct {
	tenant string
	limit  usage
}

func (a setQuota) String() string { return fmt.Sprintf("give %s the quota %s", a.tenant, a.limit) }

func (a setQuota) take(ctx context.Context, st *stage) error {
	quota := a.limit.quota()
	quota.Namespace, quota.Labels = st.namespace(a.tenant), map[string]string{storyLabel: st.label}
	st.limits[a.tenant] = a.limit
	st.journal.setLimit(quota.Namespace, &a.limit)
	return st.side.cluster.Objects.Create(ctx, quota)
}

type liftQuota struct{ tenant string }

func (a liftQuota) String() string { return "delete the quota of " + a.tenant }

func (a liftQuota) take(ctx context.Context, st *stage) error {
	limit, ok := st.limits[a.tenant]
	if !ok {
		return nil
	}
	quota := limit.quota()
	quota.Namespace = st.namespace(a.tenant)
	delete(st.limits, a.tenant)
	st.journal.setLimit(quota.Namespace, nil)
	return st.side.cluster.Objects.Delete(ctx, quota)
}
