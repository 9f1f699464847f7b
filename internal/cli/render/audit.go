package render

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// Audit prints the totals, then each namespace's workloads, then how far back the evidence goes.
func (p *Page) Audit(a answer.Audit, now time.Time) {
	p.auditTotals(a)
	for _, namespace := range a.Namespaces {
		p.gap()
		mode := ""
		if namespace.Mode != "" {
			mode = " (" + string(namespace.Mode) + ")"
		}
		p.line(span{"Namespace " + namespace.Name, bold}, span{mode, plain})
		for _, w := range namespace.Workloads {
			p.line(span{"  " + w.Workload.String(), bold})
			p.workloadAudit(w, now)
		}
	}

	events, pods := "No Event is left.", "No rejected pod is left."
	if since := a.Evidence.EventsSince; since != nil {
		events = "Events go back " + words.Span(since.Time, now) + "."
	}
	if since := a.Evidence.RejectedPodsSince; since != nil {
		pods = "Rejected pods that still exist go back " + words.Span(since.Time, now) + "."
	}
	p.gap()
	p.prose(span{"Evidence: ", faint}, events+" "+pods+" By default a cluster drops Events after an hour, and with them all trace of deleted pods and of warn mode.")
}

func (p *Page) auditTotals(a answer.Audit) {
	where := "in " + a.Namespace
	if a.Namespace == "" {
		where = "in any namespace"
	}
	if len(a.Namespaces) == 0 {
		p.line(span{"Found no rejected pod, nothing that warn mode let through, and nothing at risk " + where + ".", green})
		return
	}
	var rejected, loops, rollouts, restarts int
	var waived answer.Waiver
	for _, namespace := range a.Namespaces {
		for _, w := range namespace.Workloads {
			for _, pods := range w.Rejected {
				if rejected += pods.Pods; pods.Loop {
					loops++
				}
			}
			for _, waiver := range w.Waived {
				waived.Count, waived.Failed, waived.Ran, waived.Unknown = waived.Count+waiver.Count, waived.Failed+waiver.Failed, waived.Ran+waiver.Ran, waived.Unknown+waiver.Unknown
			}
			for _, risk := range w.Restart {
				restarts += len(risk.Pods)
			}
			if w.Rollout != nil {
				rollouts++
			}
		}
	}
	p.prose(span{"Rejected: ", bold}, words.Count(rejected, "pod")+", with "+words.Count(loops, "loop")+".")
	if waived.Count > 0 {
		p.prose(span{"Waived:   ", bold}, fmt.Sprintf("%d that enforce mode would have stopped: %s.", waived.Count, outcomes(waived)))
	}
	p.prose(span{"At risk:  ", bold}, words.Count(rollouts, "rollout")+" that quota would strand, and "+words.Count(restarts, "pod")+" that a kubelet's restart would fail.")
}

func (p *Page) workloadAudit(w answer.WorkloadAudit, now time.Time) {
	const under = "              "
	for _, pods := range w.Rejected {
		lead, rate := span{"    Rejected: ", red}, ""
		if pods.Loop {
			lead.text, rate = "    Loop:     ", fmt.Sprintf(", about %.4g a minute", pods.PerMinute)
		}
		p.prose(lead, fmt.Sprintf("%s rejected with %s on %s%s; the last %s ago. The kubelet said: %s", words.Count(pods.Pods, "pod"), pods.Reason,
			p.names(slices.Sorted(maps.Keys(pods.Nodes))), rate, words.Span(pods.Last.Time, now), pods.Message))
		p.prose(span{under, plain}, map[answer.Prevention]string{
			answer.Foreseen:     "Headroom foresees this: " + pods.Explanation,
			answer.Learnt:       "Nothing that can be read now proves this, so Headroom would at least learn from the first rejection and hold the next pods.",
			answer.NotPrevented: "They ran until their kubelet restarted, which no scheduler can prevent.",
		}[pods.Prevention])
	}
	for _, waiver := range w.Waived {
		would := map[answer.Waived]string{
			answer.WaivedHold:         "held " + words.Count(waiver.Count, "pod"),
			answer.WaivedPodDenial:    "denied " + words.Count(waiver.Count, "pod"),
			answer.WaivedUpdateDenial: "denied " + words.Count(waiver.Count, "update"),
		}[waiver.Would]
		p.prose(span{"    Waived:   ", yellow}, fmt.Sprintf("Enforce mode would have %s: %s. The last was %s ago.", would, outcomes(waiver), words.Span(waiver.Last.Time, now)))
		p.prose(span{under, plain}, waiver.Message)
	}
	if w.Rollout != nil {
		p.prose(span{"    At risk:  ", yellow}, "At its next rollout, even with unchanged resources, "+w.Rollout.Summary+".")
		for _, cause := range w.Rollout.Causes {
			p.prose(span{under, plain}, cause)
		}
	}
	for _, risk := range w.Restart {
		p.prose(span{"    At risk:  ", yellow}, fmt.Sprintf("A kubelet's restart would fail %s with %s.", p.names(risk.Pods), risk.Reason))
		p.prose(span{under, plain}, risk.Explanation)
	}
}

func outcomes(w answer.Waiver) string {
	parts := []string{fmt.Sprint(w.Failed, " really failed"), fmt.Sprint(w.Ran, " ran")}
	if w.Unknown > 0 {
		parts = append(parts, fmt.Sprint(w.Unknown, " unknown"))
	}
	return strings.Join(parts, ", ")
}
