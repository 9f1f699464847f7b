package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// newsDelay is how long a change may take to reach a scheduler on a busy machine.
	newsDelay = 3 * time.Second
	// A workload loops if more of its pods than this are rejected or preempted on one node within loopSpan.
	// A burst of replicas and a probe for each wait or cure stay well below it.
	mostLosses = 20
	loopSpan   = 10 * time.Second
	// probeSpan is the longest wait of a lesson by default. The soak shortens it, and so has many more probes.
	probeSpan = 5 * time.Minute
)

// A cause is why a rejection could not be foreseen.
type cause string

const (
	factsMissing cause = "the node had no live facts"
	// probe is factsMissing for a pod that tried a node again, once the wait after a rejection had run out.
	probe          cause = "the node had no live facts, and was tried again after a lesson had run out"
	kubeletRestart cause = "its kubelet restarted"
	deviceChanged  cause = "a device changed after the last report"
	pluginFailed   cause = "a device plugin failed its calls"
	race           cause = "another scheduler's pod came at the same time"
	cameAndWent    cause = "a pod came and went between two reports"
	watchesBroken  cause = "watches were recovering from an outage"
	// guardDown excuses no placement of Headroom's, only a loop of pinned pods.
	guardDown   cause = "the guard was down"
	unexplained cause = "UNEXPLAINED"
)

// A verdict is the audit's result.
type verdict struct {
	// placed counts Headroom's placements, and strict those of them for which no cause would have excused a rejection.
	placed, strict int
	// causes counts the rejections of those placements, and others the rejections of the other pods.
	causes     map[cause]int
	others     map[placer]int
	violations []string
}

func (v verdict) err() error {
	if len(v.violations) == 0 {
		return nil
	}
	return fmt.Errorf("%d violations, first:\n  %s", len(v.violations), strings.Join(v.violations[:min(10, len(v.violations))], "\n  "))
}

// A history is what has happened on one node.
type history struct {
	stays        []*stay
	disturbances []disturbance
}

func (j *journal) audit(now time.Time) verdict {
	j.mu.Lock()
	defer j.mu.Unlock()
	byNode := map[string][]*stay{}
	for _, s := range j.stays {
		byNode[s.node] = append(byNode[s.node], s)
	}
	v := verdict{causes: map[cause]int{}, others: map[placer]int{}}
	for node, stays := range byNode {
		h := history{stays, slices.DeleteFunc(slices.Clone(j.disturbances), func(d disturbance) bool { return d.node != node && d.node != everyNode })}
		if until, known := j.vouched[node]; known && now.After(until) {
			h.disturbances = append(h.disturbances, disturbance{factsMissing, node, until, now})
		}
		h.findLoops(&v)
		h.attribute(&v)
	}
	return v
}

func (h history) attribute(v *verdict) {
	for _, s := range h.stays {
		if s.placer != byHeadroom {
			if !s.rejected.IsZero() {
				v.others[s.placer]++
			}
			continue
		}
		v.placed++
		switch {
		case !s.rejected.IsZero():
			c := h.excuse(s, s.rejected)
			if c == factsMissing && h.rejectedBefore(s) {
				c = probe
			}
			v.causes[c]++
			if c == unexplained {
				v.violations = append(v.violations, fmt.Sprintf("%s: %s rejected %s, and that was foreseeable: %s: %s",
					s.rejected.Format(time.TimeOnly), s.node, s.pod, s.reason, s.message))
			}
		case !s.started.IsZero() && h.excuse(s, s.started) == unexplained:
			v.strict++
		}
	}
}

// rejectedBefore tells whether the node had rejected a pod of the same workload for the same reason, within probeSpan.
func (h history) rejectedBefore(s *stay) bool {
	return slices.ContainsFunc(h.stays, func(other *stay) bool {
		return other.workload == s.workload && other.reason == s.reason && other.rejected.Before(s.bound) && s.bound.Sub(other.rejected) < probeSpan
	})
}

// excuse looks for a cause between the last news that the scheduler surely had and the kubelet's verdict.
func (h history) excuse(s *stay, judged time.Time) cause {
	from := s.bound.Add(-newsDelay)
	during := func(t time.Time) bool { return !t.Before(from) && !t.After(judged) }
	// A sysctl is a matter of settings, which no other pod or device changes.
	settings := s.reason == "SysctlForbidden"
	// Without facts, totals can still be foreseen.
	totals := strings.HasPrefix(s.reason, "OutOf")
	switch {
	case s.node == blindNode && settings, !totals && h.disturbed(factsMissing, from, judged):
		return factsMissing
	case !settings:
		for _, c := range []cause{kubeletRestart, pluginFailed, deviceChanged} {
			if h.disturbed(c, from, judged) {
				return c
			}
		}
		for _, other := range h.stays {
			switch {
			case other == s, !during(other.bound), !other.rejected.IsZero():
			case other.placer != byHeadroom:
				return race
			case !totals && s.node != blindNode && during(other.left):
				return cameAndWent
			}
		}
	}
	if h.disturbed(watchesBroken, from, judged) {
		return watchesBroken
	}
	return unexplained
}

func (h history) disturbed(c cause, from, to time.Time) bool {
	return slices.ContainsFunc(h.disturbances, func(d disturbance) bool { return d.cause == c && !d.to.Before(from) && !d.from.After(to) })
}

// findLoops accepts no excuse for Headroom's placements. Pinned pods loop for as long as the guard cannot judge them.
func (h history) findLoops(v *verdict) {
	times := map[string][]time.Time{}
	for _, s := range h.stays {
		from, lost := s.bound.Add(-newsDelay), s.rejected
		if s.preempted {
			lost = s.left
		}
		switch {
		case lost.IsZero(), s.placer == byStock, s.placer == bySoak:
		case s.placer == byNodeName && (h.disturbed(guardDown, from, lost) || h.disturbed(watchesBroken, from, lost)):
		default:
			times[s.workload] = append(times[s.workload], s.bound)
		}
	}
	for workload, sent := range times {
		for i := mostLosses; i < len(sent); i++ {
			if sent[i].Sub(sent[i-mostLosses]) < loopSpan {
				v.violations = append(v.violations, fmt.Sprintf("%s: %s loops: more than %d of its pods were rejected or preempted on %s in %s",
					sent[i].Format(time.TimeOnly), workload, mostLosses, h.stays[0].node, loopSpan))
				break
			}
		}
	}
}
