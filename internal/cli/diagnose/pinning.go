package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/pinning"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/simulate"
)

// pinning has an entry for each spec among the pods that look meant to be pinned. Pods without a node, and those of an
// earlier template, have their own. For other pods it reads nothing.
func (q *inquiry) pinning(ctx context.Context) (all []answer.Pinning) {
	var kinds [][]*v1.Pod
	index := map[string]int{}
	live := q.livePods()
	old := func(pod *v1.Pod) bool { return len(live) > 1 && superseded(q.workloadOf(ctx, pod), pod) }
	for _, pod := range live {
		if numa.IntentOf(pod) == numa.Indifferent {
			continue
		}
		spec := fmt.Sprint(numa.PinningAsked(pod, ""), pod.Spec.NodeName == "", old(pod))
		if _, seen := index[spec]; !seen {
			index[spec], kinds = len(kinds), append(kinds, nil)
		}
		kinds[index[spec]] = append(kinds[index[spec]], pod)
	}
	for _, pods := range kinds {
		var tally pinning.Tally
		for _, pod := range pods {
			q.tallyPinning(ctx, &tally, pod)
		}
		if a := tally.Answer(pods[0]); a.Sought {
			a.Outdated = old(pods[0])
			for _, pod := range pods[:min(len(pods), words.Few)] {
				a.Pods = append(a.Pods, pod.Name)
			}
			all = append(all, *a)
		}
	}
	return all
}

func (q *inquiry) tallyPinning(ctx context.Context, tally *pinning.Tally, pod *v1.Pod) {
	switch node := pod.Spec.NodeName; {
	case node == "":
		tally.AddUnplaced(pod, pinning.NoNode)
	case q.nodes.Of(ctx, pod) == nil:
		// A user who may not read nodes is not told of their facts as one more thing that is forbidden.
		tally.AddUnplaced(pod, pinning.Unread)
	default:
		known := q.Standing(ctx, node).Knowledge
		tally.Add(simulate.NodePinning{Node: node, Pinning: known.Pinning(pod), Reported: known != admission.Knowledge{}})
	}
}

// livePods are the subject's pods that have not ended and are not being deleted, by name.
func (q *inquiry) livePods() []*v1.Pod {
	if q.subject.GroupVersionKind() == v1.SchemeGroupVersion.WithKind("Pod") {
		// The family lists pods by their owners, and this one may have none.
		pod := &v1.Pod{}
		q.Fail(runtime.DefaultUnstructuredConverter.FromUnstructured(q.subject.Object, pod))
		if podutil.IsPodTerminal(pod) || pod.DeletionTimestamp != nil {
			return nil
		}
		return []*v1.Pod{pod}
	}
	pods := map[types.UID]*v1.Pod{}
	for _, owned := range q.family.ByOwner {
		for _, pod := range owned {
			pods[pod.UID] = pod
		}
	}
	return slices.SortedFunc(maps.Values(pods), func(a, b *v1.Pod) int { return cmp.Compare(a.Name, b.Name) })
}
