package explain

import (
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/cluster"
)

// statusesToTell are the filters' statuses, except that a pod which no node could ever align is not told to free room.
func (p *plugin) statusesToTell(pod *admission.Pod, nodes []fwk.NodeInfo, statuses fwk.NodeToStatusReader) func(string) *fwk.Status {
	c := cluster.Started(p.handle)
	if c == nil || !pod.Aligned() {
		return statuses.Get
	}
	checks, on := c.AdmissionOf(p.handle.ProfileName())
	if !on {
		return statuses.Get
	}
	checks.Policy.StockFiltersPassed = true
	statusOf, _ := message.TooLargeForZones(nodes, statuses.Get, func(info fwk.NodeInfo) admission.Decision {
		node := info.Node()
		return admission.Decide(pod, admission.NewNode(node, c.PodsOn(node.Name), c.Reports.Get(node.Name)), checks.Policy)
	})
	return statusOf
}
