package simulate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/workload"
)

// A few blockers show what is wrong, so the search looks at few nodes and the text names fewer pods.
const mostBlockedNodes, mostBlockersNamed = 8, 4

// Blocker is an old pod that holds what a new one needs.
type Blocker struct {
	Pod *v1.Pod
	// Zones has a bit for each of its NUMA zones, where those are what is short.
	Zones uint64
	// Port is a host port, such as 8125/TCP. Otherwise Resource is what is short. Both are empty for any other rule,
	// such as anti-affinity.
	Port     string
	Resource v1.ResourceName
}

// blockers finds the nodes that would take a refused pod, if the old pods that are still on them went first.
func (r *Run) blockers(ctx context.Context) (blockers []Blocker) {
	if r.Workload.Kind != workload.Deployment && r.maxUnavailable() > 0 {
		return nil
	}
	refusedOn := map[string]*v1.Pod{}
	for _, step := range r.Refused {
		refusedOn[step.Node] = step.Pod
	}
	var nodes []string
	left := map[string][]*v1.Pod{}
	for _, pod := range r.Leaving {
		name := pod.Spec.NodeName
		if r.gone[pod] || r.simulator.byName[name] == nil || r.Workload.Kind == workload.DaemonSet && refusedOn[name] == nil {
			continue
		}
		if left[name] = append(left[name], pod); len(left[name]) == 1 {
			nodes = append(nodes, name)
		}
	}
	slices.Sort(nodes)
	for _, name := range nodes[:min(len(nodes), mostBlockedNodes)] {
		pod := refusedOn[name]
		if pod == nil {
			pod = r.Refused[0].Pod
		}
		blockers = append(blockers, r.simulator.blockersOn(ctx, r.simulator.byName[name], pod, left[name])...)
	}
	return blockers
}

func (s *Simulator) blockersOn(ctx context.Context, n *node, pod *v1.Pod, old []*v1.Pod) (blockers []Blocker) {
	opens := false
	s.Trial(func() {
		for _, leaving := range old {
			s.Remove(ctx, leaving)
		}
		c := s.begin(ctx, pod)
		opens = slices.Contains(c.candidates, n) && c.admits(ctx, n)
	})
	if !opens {
		return nil
	}
	refusals := s.kubeletSays(ctx, pod, n)
	port := slices.IndexFunc(refusals, func(r refusal.Refusal) bool { return r.Cause == refusal.HostPort })
	for _, holder := range slices.SortedFunc(slices.Values(old), func(a, b *v1.Pod) int { return strings.Compare(a.Name, b.Name) }) {
		b := Blocker{Pod: holder}
		if port >= 0 {
			b.Port = refusals[port].Subject
		} else if len(refusals) > 0 {
			if b.Resource = refusals[0].Resource; refusals[0].Cause != refusal.Shortage {
				b.Zones = s.ZonesOf(holder)
			}
		}
		blockers = append(blockers, b)
	}
	return blockers
}

// kubeletSays gives all of a kubelet's reasons against a pod, those that a stock filter would have found first included.
func (s *Simulator) kubeletSays(ctx context.Context, pod *v1.Pod, n *node) []refusal.Refusal {
	c := s.begin(ctx, pod)
	if d := c.askKubelet(n); d.Outcome == admission.Refuse {
		return d.Refusals
	}
	return nil
}

// Blocked says which old pods hold what. It is empty if there are no Blockers.
func (c Course) Blocked() string {
	if len(c.Blockers) == 0 {
		return ""
	}
	first, held := c.Blockers[0], "the place that a new pod needs"
	if first.Port != "" {
		held = "host port " + first.Port
	} else if first.Resource != "" {
		held = fmt.Sprintf("the %s that a new pod needs", first.Resource)
	}
	if len(c.Blockers) == 1 {
		where := "on"
		if first.Zones != 0 {
			where = "in"
		}
		return fmt.Sprintf("its old pod %s holds %s %s %s", first.Pod.Name, held, where, refusal.Place(first.Zones, first.Pod.Spec.NodeName))
	}
	var pods []string
	for _, b := range c.Blockers[:min(len(c.Blockers), mostBlockersNamed)] {
		pods = append(pods, fmt.Sprintf("%s (%s)", b.Pod.Name, refusal.Place(b.Zones, b.Pod.Spec.NodeName)))
	}
	if len(c.Blockers) > len(pods) {
		pods = append(pods, "others")
	}
	last := len(pods) - 1
	return fmt.Sprintf("its old pods %s and %s hold %s", strings.Join(pods[:last], ", "), pods[last], held)
}
