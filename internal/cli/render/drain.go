package render

import (
	"fmt"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
)

// fates gives each its colour, and how it reads after a count of pods.
var fates = map[answer.Fate]span{
	answer.FateBlocked:  {"would block it", red},
	answer.FateLost:     {"would not be replaced", red},
	answer.FateWaits:    {"would wait for a node", red},
	answer.FateRejected: {"would be rejected by a kubelet", red},
	answer.FateReturns:  {"would come back", yellow},
	answer.FateUnknown:  {"cannot be forecast", yellow},
	answer.FateMoves:    {"would move", green},
	answer.FateEnds:     {"would end anyway", faint},
	answer.FateStays:    {"would stay", faint},
}

// Drain prints the verdict, then the reasons for what goes wrong, then each pod's fate.
func (p *Page) Drain(a answer.Drain) {
	verdict := map[answer.DrainVerdict]span{
		answer.Safe: {"is safe", green}, answer.Unsafe: {"is not safe", red}, answer.DrainUnknown: {"may or may not be safe", yellow},
	}[a.Verdict]
	p.line(span{"Draining " + p.names(a.Nodes), bold}, span{" ", plain}, verdict, span{": " + fateCounts(a.Pods) + ".", plain})
	p.drainReasons(a.Pods)
	for _, note := range a.Notes {
		p.gap()
		p.prose(span{"Note: ", yellow}, note)
	}
	rows := []row{cells("NAMESPACE", "POD", "OWNER", "FATE", "FROM", "TO").in(bold)}
	for _, pod := range a.Pods {
		to := ""
		if pod.To != nil {
			to = place(*pod.To)
		}
		if pod.Fate != answer.FateStays || p.wide {
			rows = append(rows, append(cells(pod.Pod.Namespace, pod.Pod.Name, ownerName(pod.Owner)),
				span{string(pod.Fate), fates[pod.Fate].style}, span{place(pod.From), plain}, orDash(to)))
		}
	}
	if len(rows) > 1 {
		p.gap()
		p.table("", rows)
	}
	p.gap()
	p.steps("", a.Next)
}

// fateCounts takes pods that are sorted by fate.
func fateCounts(pods []answer.DrainedPod) string {
	if len(pods) == 0 {
		return "there are no pods to evict"
	}
	var counts []string
	for len(pods) > 0 {
		fate, before := pods[0].Fate, len(pods)
		pods = slices.DeleteFunc(slices.Clone(pods), func(pod answer.DrainedPod) bool { return pod.Fate == fate })
		counts = append(counts, words.Count(before-len(pods), "pod")+" "+fates[fate].text)
	}
	return strings.Join(counts, ", ")
}

// drainReasons gives each reason once for the pods of a namespace that share it.
func (p *Page) drainReasons(pods []answer.DrainedPod) {
	type key struct {
		fate              answer.Fate
		namespace, reason string
	}
	var keys []key
	names := map[key][]string{}
	for _, pod := range pods {
		if k := (key{pod.Fate, pod.Pod.Namespace, pod.Reason}); k.reason != "" {
			if names[k] = append(names[k], pod.Pod.Name); len(names[k]) == 1 {
				keys = append(keys, k)
			}
		}
	}
	if len(keys) > 0 {
		p.gap()
	}
	for _, k := range keys {
		p.prose(span{string(k.fate) + ": ", fates[k.fate].style}, fmt.Sprintf("%s in %s. %s", p.names(names[k]), k.namespace, k.reason))
	}
}
