package fit

import (
	"cmp"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/apply"
	"headroom.internal/headroom/internal/model/workload"
)

// heed has a trial's result follow what the API server says of the workload and of its pods. It returns the refusal of the pods, if that matters.
func (t *trial) heed(review *apply.Review) (ofPods []answer.Refusal) {
	var live *workload.Workload
	if w := t.tenant.live[t.Ref]; w != nil {
		live = w.Workload
	}
	if kept := review.Kept(t.Ref); kept != "" && t.result.Change == answer.Update {
		t.note("%s", kept)
	}
	if doubt := review.CheckUpdate(t.Workload, live, t.recreated); doubt != "" {
		t.note("%s", doubt)
		if t.result.Verdict == answer.Fits {
			t.result.Verdict = answer.CannotTell
		}
	}
	reason := cmp.Or(review.RefusesPods(t.Workload), t.tenant.unnetworked[t.Workload])
	// Without the nodes, a DaemonSet seems to want no pods.
	needsPods := len(t.current) < t.result.Wanted || t.Kind == workload.DaemonSet && t.result.Change != answer.Keep
	switch {
	case review.Refuses(t.Ref):
		t.note("The API server would refuse it.")
	case reason == "":
		return nil
	case !needsPods:
		t.note("It needs no new pod now, but the next would be refused: %s.", reason)
		return nil
	default:
		t.note("Its pods would be refused.")
		ofPods = []answer.Refusal{{Object: t.Ref, Pods: true, Reason: reason}}
	}
	result := &t.result
	result.Verdict, result.ByGuard, result.Nodes, result.Spare, result.Pinning = answer.DoesNotFit, false, nil, nil, nil
	if result.Fit != nil {
		result.Fit = new(result.Placed)
	}
	return ofPods
}
