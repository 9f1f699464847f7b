package scaleup

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/scaleup"
)

const (
	// linger is how long a replica that has run no scheduling cycle leaves a chore to the leader. It may be the
	// leader itself, of a cluster with nothing to schedule. Labels stay as long, in case another request follows.
	linger = 20 * time.Second
	// repeatAfter gives the informers time to show that a chore is done.
	repeatAfter = 5 * time.Second
	// forbiddenPause is for the rights that went when the feature was turned off.
	forbiddenPause = time.Hour
	// abandonedAfter is longer than any timeout. It ends a placeholder whose pod's profile nothing serves any more.
	abandonedAfter = 25 * time.Hour
)

// chore is a write that follows from the cluster's state alone, so that any replica may make it.
type chore struct {
	key     string
	lingers bool
	do      func(context.Context) error
}

func (a *Asker) tidy(ctx context.Context, now time.Time) {
	due := map[string]time.Time{}
	for _, c := range a.chores(now) {
		at, known := a.choresDue[c.key]
		if !known {
			if at = now; c.lingers || !a.leading.Load() {
				at = now.Add(linger)
			}
		}
		if !now.Before(at) {
			err := c.do(ctx)
			if at = now.Add(repeatAfter); apierrors.IsForbidden(err) && !a.settings.On() {
				at = now.Add(forbiddenPause)
			}
			if err != nil {
				klog.FromContext(ctx).Error(err, "Could not finish a request for a node", "step", c.key)
			}
		}
		due[c.key] = at
	}
	a.choresDue = due
}

// chores are in order: a pod is protected before its placeholder, which has kept its node until then, goes.
func (a *Asker) chores(now time.Time) (all []chore) {
	add := func(verb string, object metav1.Object, do func(context.Context) error) {
		all = append(all, chore{key: verb + " " + klog.KObj(object).String() + " " + string(object.GetUID()), do: do})
	}
	for _, pod := range marked[*v1.Pod](a.pods, told) {
		if settings, ours := a.profiles[pod.Spec.SchedulerName]; ours && (!settings.On() || pod.Spec.NodeName != "") {
			add("conclude", pod, func(ctx context.Context) error { return a.conclude(ctx, pod, settings) })
		}
	}
	for _, pod := range marked[*v1.Pod](a.pods, protected) {
		if settings, ours := a.profiles[pod.Spec.SchedulerName]; ours && settings.Withdrawal(pod) != nil {
			add("unprotect", pod, func(ctx context.Context) error {
				return a.patchStatus(ctx, pod, scaleup.Patch{Annotations: settings.Withdrawal(pod)})
			})
		}
	}
	existing := marked[*v1.Pod](a.pods, placeholders)
	for _, placeholder := range existing {
		var settings scaleup.Settings
		owner, ours := a.waitingOwner(placeholder), false
		if owner != nil {
			settings, ours = a.profiles[owner.Spec.SchedulerName]
		}
		_, scheduled := podutil.GetPodCondition(&placeholder.Status, v1.PodScheduled)
		switch {
		case owner == nil, ours && !settings.On(), now.Sub(placeholder.CreationTimestamp.Time) > abandonedAfter:
			add("delete", placeholder, func(ctx context.Context) error { return a.delete(ctx, placeholder) })
		case ours && scheduled == nil:
			add("mark", placeholder, func(ctx context.Context) error { return a.markUnschedulable(ctx, placeholder) })
		}
	}
	// A request that the API server refuses is tried again, and would label the nodes each time.
	retrying := func(pod *v1.Pod) bool { return waits(pod) && scaleup.StoryOf(pod).Stage == scaleup.Failed }
	if len(existing) == 0 && !slices.ContainsFunc(marked[*v1.Pod](a.pods, told), retrying) {
		for _, node := range marked[*v1.Node](a.nodes, labelled) {
			add("unlabel", node, func(ctx context.Context) error { return a.label(ctx, node, nil) })
			all[len(all)-1].lingers = true
		}
	}
	return all
}

// conclude ends the story of a pod that is bound, or for which no node is asked any more.
func (a *Asker) conclude(ctx context.Context, pod *v1.Pod, settings scaleup.Settings) error {
	patch := scaleup.Patch{EndStory: true}
	node := cached[*v1.Node](a.nodes, "", pod.Spec.NodeName)
	arrived := settings.On() && node != nil && scaleup.CameFor(pod, node) && scaleup.StoryOf(pod).Stage != scaleup.NotRequested
	if arrived {
		patch.Annotations = settings.Protection(pod)
	}
	if err := a.patchStatus(ctx, pod, patch); err != nil || !arrived {
		return err
	}
	a.announce(ctx, pod, scaleup.Arrival(node.Name, len(patch.Annotations) > 0 || pod.Annotations[names.ProtectedAnnotation] != ""))
	return nil
}

// markUnschedulable gives a placeholder the condition that autoscalers look for, which cannot be set at its creation.
func (a *Asker) markUnschedulable(ctx context.Context, placeholder *v1.Pod) error {
	return a.patchStatus(ctx, placeholder, scaleup.Patch{Condition: &v1.PodCondition{
		Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: v1.PodReasonUnschedulable, LastTransitionTime: metav1.Now(),
		Message: "This placeholder asks the autoscaler for a node, and never runs.",
	}})
}
