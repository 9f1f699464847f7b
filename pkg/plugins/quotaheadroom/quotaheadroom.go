// Package quotaheadroom is the plugin that holds a pod while its namespace is over a ResourceQuota.
//
// Admission has already charged every pod that a scheduler sees, so a namespace can be over only if
// its quota came, or shrank, after its pods. Kubernetes would run them all the same.
package quotaheadroom

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/state/quotas"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Name is the plugin's name in a scheduler's configuration.
const Name = "QuotaHeadroom"

const reason = "OverQuota"

type plugin struct {
	*hold.Holder
	// These are nil while the plugin is off.
	exceeded *quotas.Exceeded
	wordings *hold.Notes[hold.Wording[meaning]]
}

// meaning is the part of an overrun that is worth a new message. What other pods hold is not.
type meaning struct {
	quota, resource, hard, needed string
	stuck                         bool
}

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.SignPlugin        = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
)

// New is the plugin's factory. In the preFilter extension point it must come after DynamicResources.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := hold.ArgsOf[configv1.QuotaHeadroomArgs](object)
	if err != nil {
		return nil, err
	}
	holder, err := hold.New(ctx, handle, Name, args.Mode, false)
	if err != nil {
		return nil, err
	}
	p := &plugin{Holder: holder}
	if p.Off() {
		return p, nil
	}
	if p.wordings, err = hold.NewNotes[hold.Wording[meaning]](ctx, handle); err != nil {
		return nil, err
	}
	if p.exceeded, err = quotas.Watch(ctx, handle.ClientSet(), p.Changed); err != nil {
		return nil, err
	}
	return p, nil
}

func (*plugin) Name() string { return Name }

func (p *plugin) PreFilter(ctx context.Context, _ fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if p.Off() || admission.ExemptFromQuota(pod) || len(p.exceeded.In(pod.Namespace)) == 0 {
		return p.Skip(pod)
	}
	now := time.Now()
	ticket := p.Enter(pod, now)
	lost := map[string]bool{}
	placed := sync.OnceValue(func() (pods []*v1.Pod) {
		for _, node := range nodes {
			for _, info := range node.GetPods() {
				if other := info.GetPod(); other.Namespace == pod.Namespace {
					pods = append(pods, other)
					lost[node.Node().Name] = admission.Lost(node.Node())
				}
			}
		}
		return pods
	})
	for _, q := range p.exceeded.In(pod.Namespace) {
		over, found := quota.FindOverrun(q, pod, placed, now)
		if !found {
			continue
		}
		stuck := slices.DeleteFunc(over.Holders, func(other *v1.Pod) bool { return other.DeletionTimestamp == nil && !lost[other.Spec.NodeName] })
		why := message.OverQuota(over, stuck, pod.Namespace)
		if !p.Enforces(pod.Namespace) {
			p.Waive(ctx, pod, reason, why...)
			break
		}
		ticket.Hold(pod.Namespace, reason)
		text, _ := p.wordings.Of(pod).Text(meaning{over.Quota, string(over.Resource), over.Hard.String(), over.Needed.String(), len(stuck) > 0}, now,
			func() string { return why.Within(hold.EventLimit) })
		// Unresolvable, because preemption does not run PreFilter again and would evict pods in vain. The framework adds a full stop.
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, strings.TrimSuffix(text, "."))
	}
	return p.Skip(pod)
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// SignPod adds nothing, since the plugin tells no node from another.
func (*plugin) SignPod(context.Context, *v1.Pod) ([]fwk.SignFragment, *fwk.Status) { return nil, nil }

func (p *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		p.Departures(func(other *v1.Pod) string { return other.Namespace }),
		hold.OwnChanges,
	}, nil
}
