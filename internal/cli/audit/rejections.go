package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/message"
)

type rejectionKey struct {
	workload  answer.Ref
	reason    string
	ranBefore bool
}

type rejectedPods struct {
	answer.RejectedPods
	// example is the latest of them that still exists, if any does.
	example *v1.Pod
}

func (a *auditor) count(workload answer.Ref, node string, r lessons.Rejection) (pods *rejectedPods, latest bool) {
	key := rejectionKey{workload, r.Reason, r.RanBefore}
	if a.rejected[key] == nil {
		a.rejected[key] = &rejectedPods{}
	}
	pods = a.rejected[key]
	pods.Pods++
	return pods, pods.Add(node, r, pods.Pods)
}

func (a *auditor) noteRejectedPod(ctx context.Context, pod *v1.Pod) {
	r, rejected := lessons.RejectionOf(pod)
	if !rejected {
		return
	}
	delete(a.events.rejections, pod.UID)
	if r.RanBefore {
		a.events.started.Insert(pod.UID)
	} else {
		a.events.rejected.Insert(pod.UID)
	}
	if since := a.evidence.RejectedPodsSince; since == nil || r.At.Before(since.Time) {
		a.evidence.RejectedPodsSince = new(metav1.NewTime(r.At))
	}
	if pods, latest := a.count(a.owners.ofPod(ctx, pod), pod.Spec.NodeName, r); latest && !r.RanBefore {
		pods.example = source.Trim(pod)
	}
}

// noteRejectionEvents counts the pods whose rejection only an Event still shows. Call it after the last pod.
func (a *auditor) noteRejectionEvents(ctx context.Context) {
	for _, uid := range slices.Sorted(maps.Keys(a.events.rejections)) {
		event := a.events.rejections[uid]
		if event.RanBefore = a.events.started.Has(uid); !event.RanBefore {
			a.events.rejected.Insert(uid)
		}
		a.count(a.owners.ofSubject(ctx, event.subject), event.node, event.Rejection)
	}
	for _, pods := range a.rejected {
		if pods.example != nil {
			a.closerLook.Insert(pods.example.Spec.NodeName)
		}
	}
}

func (a *auditor) addRejections(nodes map[string]*admission.Node) {
	for key, pods := range a.rejected {
		pods.Loop, pods.Prevention = pods.PerMinute > 0, answer.Learnt
		if key.ranBefore {
			pods.Prevention = answer.NotPrevented
		} else if pod := pods.example; pod != nil && nodes[pod.Spec.NodeName] != nil {
			if decision := admission.Decide(admission.NewPod(pod), nodes[pod.Spec.NodeName], admission.BoundPolicy(pod)); decision.Proven() {
				pods.Prevention, pods.Explanation = answer.Foreseen, message.Refusal(decision.First(), pod.Spec.NodeName)
			}
		}
		entry := a.of(key.workload)
		entry.Rejected = append(entry.Rejected, pods.RejectedPods)
		slices.SortFunc(entry.Rejected, func(a, b answer.RejectedPods) int {
			return cmp.Or(b.Pods-a.Pods, cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Prevention, b.Prevention))
		})
	}
}
