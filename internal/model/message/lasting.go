package message

import (
	"slices"

	fwk "k8s.io/kube-scheduler/framework"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/refusal"
)

// TooLargeForZones tells whether no node that a pod may use could ever align it. The stock filter refuses a full node
// before its zones are looked at, and freeing room there would not help such a pod. So this asks decide about those
// nodes, and returns statuses that have its refusals in place of the filter's. It stops at the first node that could do.
func TooLargeForZones(nodes []fwk.NodeInfo, statusOf func(string) *fwk.Status, decide func(fwk.NodeInfo) admission.Decision) (func(string) *fwk.Status, bool) {
	lasting := func(r refusal.Refusal) bool { return r.Lasting }
	replaced, found := map[string]*fwk.Status{}, false
	for _, node := range nodes {
		status := statusOf(node.Node().Name)
		switch refusals := refusalsIn(status); {
		case slices.ContainsFunc(refusals, lasting):
			found = true
		case status.Code() == fwk.UnschedulableAndUnresolvable && refusals == nil:
		case status.IsSuccess() || status.Plugin() != stock.NodeResourcesFit:
			return statusOf, false
		default:
			d := decide(node)
			if !slices.ContainsFunc(d.Refusals, lasting) {
				return statusOf, false
			}
			replaced[node.Node().Name], found = Held(d).WithPlugin("NodeAdmission"), true
		}
	}
	return func(node string) *fwk.Status {
		if status := replaced[node]; status != nil {
			return status
		}
		return statusOf(node)
	}, found
}
