package audit

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"headroom.internal/headroom/internal/cli/answer"
)

// addWaivers counts what warn mode let through, and looks up what became of each.
func (a *auditor) addWaivers(ctx context.Context) {
	lastFailure := map[answer.Ref]time.Time{}
	for _, failure := range a.events.failedCreates {
		if a.events.waivedUpdatesIn.Has(failure.subject.Namespace) {
			if workload := a.owners.ofSubject(ctx, failure.subject); failure.at.After(lastFailure[workload]) {
				lastFailure[workload] = failure.at
			}
		}
	}

	// Several plugins may speak of one pod, and an update's Event is on each of its owners too.
	type identity struct {
		workload answer.Ref
		would    answer.Waived
		of       string
	}
	counted := sets.New[identity]()
	slices.SortStableFunc(a.events.waivers, func(a, b waiverEvent) int { return b.at.Compare(a.at) })
	for _, event := range a.events.waivers {
		workload, pod := a.owners.ofSubject(ctx, event.subject), event.subject.UID
		id, failed, ran := identity{workload, event.would, string(pod)}, a.events.rejected.Has(pod), a.events.started.Has(pod)
		if event.would == answer.WaivedUpdateDenial {
			id.of, failed, ran = event.message, !lastFailure[workload].Before(event.at), !a.events.newestRunning[workload].Before(event.at)
		}
		if counted.Has(id) {
			continue
		}
		counted.Insert(id)
		waiver := a.waiverOf(workload, event)
		switch waiver.Count++; {
		case failed:
			waiver.Failed++
		case ran:
			waiver.Ran++
		default:
			waiver.Unknown++
		}
	}
}

// waiverOf returns the workload's tally of that kind. The first event that it is given supplies the message.
func (a *auditor) waiverOf(workload answer.Ref, event waiverEvent) *answer.Waiver {
	entry := a.of(workload)
	i := slices.IndexFunc(entry.Waived, func(w answer.Waiver) bool { return w.Would == event.would })
	if i < 0 {
		i, entry.Waived = len(entry.Waived), append(entry.Waived, answer.Waiver{Would: event.would, Last: metav1.NewTime(event.at), Message: event.message})
	}
	return &entry.Waived[i]
}
