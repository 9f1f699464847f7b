package explain

import (
	"context"
	"strings"

	v1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// A pod's message is the framework's count of nodes by reason, and then what the PostFilter plugins say, joined by commas.
// To put the cause and the remedy first, Explain has the last word in the chain and gives the count itself.

// inChainKey marks the cycle while Explain runs the rest of the chain.
const inChainKey = "PostFilter" + Name

type inChain struct{}

func (inChain) Clone() fwk.StateData { return inChain{} }

// runRestOfChain runs the PostFilter plugins that follow Explain. It reports false if some come before it, since those would run twice.
func (p *plugin) runRestOfChain(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status, bool) {
	profile := p.leadsChain()
	if profile == nil {
		return nil, nil, false
	}
	cycle.Write(inChainKey, inChain{})
	defer cycle.Delete(inChainKey)
	result, outcome := profile.RunPostFilterPlugins(ctx, cycle, pod, statuses)
	return result, outcome, true
}

// chainLedBy returns the handle's profile if Explain is its first PostFilter plugin.
func chainLedBy(handle fwk.Handle) framework.Framework {
	if profile, ok := handle.(framework.Framework); ok {
		if chain := profile.ListPlugins().PostFilter.Enabled; len(chain) > 0 && chain[0].Name == Name {
			return profile
		}
	}
	return nil
}

// lastWord ends the chain with our text, then the count of nodes by reason, then what the other plugins said.
func lastWord(text string, nodes int, statuses fwk.NodeToStatusReader, others string) *fwk.Status {
	parts := []string{text}
	// With no node looked at, a PreFilter has given the reason, and the framework puts that first.
	if writable, ok := statuses.(*framework.NodeToStatus); ok && text != "" && writable.Len() > 0 {
		_, count, _ := strings.Cut((&framework.FitError{NumAllNodes: nodes, Diagnosis: framework.Diagnosis{NodeToStatus: writable}}).Error(), ": ")
		parts = append(parts, "Nodes by reason: "+count)
		dropReasons(writable)
	}
	return status(fwk.UnschedulableAndUnresolvable, strings.TrimSpace(strings.Join(append(parts, others), " ")))
}

// dropReasons keeps the framework from counting the nodes a second time. Nothing else reads the statuses after PostFilter.
func dropReasons(statuses *framework.NodeToStatus) {
	silent := fwk.NewStatus(fwk.UnschedulableAndUnresolvable)
	statuses.SetAbsentNodesStatus(silent)
	statuses.ForEachExplicitNode(func(node string, _ *fwk.Status) { statuses.Set(node, silent) })
}
