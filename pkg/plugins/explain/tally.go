package explain

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/hold"
)

// The framework's count of nodes by reason takes this much besides the reasons: its opening words, and a number for each.
const openingBytes, bytesPerCount = 40, 8

// tally sums up why the nodes refused a pod.
type tally struct {
	// resolvable tells whether evicting pods could help on some node.
	resolvable bool
	// meaning stays the same while as many nodes refuse the pod for the same causes, whatever the amounts.
	meaning uint64
	// bytes is about the length of the framework's own part of the message.
	bytes int
}

func tallyOf(nodes []fwk.NodeInfo, statuses fwk.NodeToStatusReader) tally {
	t := tally{bytes: openingBytes}
	var reasons []string
	for _, node := range nodes {
		status := statuses.Get(node.Node().Name)
		if status == nil {
			continue
		}
		t.resolvable = t.resolvable || status.Code() == fwk.Unschedulable
		t.meaning += message.Meaning(status)
		for _, reason := range status.Reasons() {
			if t.bytes <= hold.EventLimit && !slices.Contains(reasons, reason) {
				reasons = append(reasons, reason)
				t.bytes += len(reason) + bytesPerCount
			}
		}
	}
	return t
}
