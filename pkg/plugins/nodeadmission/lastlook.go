package nodeadmission

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/scheduler/metrics"
)

// Giving up a bind costs the pod its nomination, so the last look gives a wait this long to end.
const bindPatience, bindPoll = 5 * time.Second, 50 * time.Millisecond

// memberPatience is how long a member of a group waits for those that must reach its node first.
const memberPatience = 30 * time.Second

const preparedKey = "Prepared" + Name

type preparedPod struct{ *admission.Pod }

func (p preparedPod) Clone() fwk.StateData { return p }

// prepare reuses the work of PreFilter, if that plugin has looked at the pod.
func prepare(cycle fwk.CycleState, pod *v1.Pod) *admission.Pod {
	// DynamicResources may since have noted in the pod's status which of its devices a claim provides.
	if data, err := cycle.Read(preparedKey); err == nil && pod.Status.ExtendedResourceClaimStatus == nil {
		return data.(preparedPod).Assumed(pod)
	}
	return admission.NewPod(pod)
}

// commits tells whether something that cannot be undone happens between Reserve and Bind:
// a volume is provisioned, a device is allocated, or a gang is released.
func (p *plugin) commits(pod *admission.Pod) bool {
	return admission.Provisions(pod.Object()) || pod.UsesDRA(p.policy) || pod.Object().Spec.SchedulingGroup != nil
}

// Reserve takes the last look early for a pod that commits. Its claim then keeps the room while it is made ready.
func (p *plugin) Reserve(_ context.Context, cycle fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	p.Leave(pod.UID)
	// A group's cycle only tries places out, perhaps without victims that still run. It reserves again before it binds.
	if !p.Enforces(pod.Namespace) || cycle.IsPodGroupSchedulingCycle() {
		return nil
	}
	prepared := prepare(cycle, pod)
	if !p.commits(prepared) {
		return nil
	}
	decision, went := p.cluster.Claim(prepared, p.policy, func(d admission.Decision, _ *admission.Node) bool {
		// Calling off one member would leave the rest of its gang holding their room, so it sits out a wait in Bind.
		return !d.Holds() || d.Outcome == admission.Wait && admission.GroupOf(pod) != ""
	})
	if went {
		return nil
	}
	p.Enter(pod, time.Now()).Hold(node, string(decision.First().Cause))
	// Other nodes may do, and only another attempt can tell.
	p.Changed(node)
	return callOff(decision, node)
}

func (p *plugin) Unreserve(_ context.Context, _ fwk.CycleState, pod *v1.Pod, _ string) {
	if !p.Off() {
		p.cluster.Release(pod.UID)
	}
}

// Bind takes the last look and leaves the binding to the next plugin. In PreBind, that look would cost a status write.
func (p *plugin) Bind(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, node string) *fwk.Status {
	if p.Off() {
		return fwk.NewStatus(fwk.Skip)
	}
	prepared, enforces := prepare(cycle, pod), p.Enforces(pod.Namespace)
	if enforces && admission.GroupOf(pod) != "" {
		p.awaitTurn(ctx, prepared)
	}
	goes := func(d admission.Decision, _ *admission.Node) bool {
		if p.commits(prepared) {
			return !enforces || !d.Proven() || replacedWithItsVolume(pod)
		}
		return !enforces || !d.Holds()
	}
	decision, went := p.cluster.Claim(prepared, p.policy, goes)
	if !went && decision.Outcome == admission.Wait {
		// After a timeout, the last decision stands.
		_ = wait.PollUntilContextTimeout(ctx, bindPoll, bindPatience, false, func(context.Context) (bool, error) {
			decision, went = p.cluster.Claim(prepared, p.policy, goes)
			return decision.Outcome != admission.Wait, nil
		})
	}
	switch {
	case !went:
		return callOff(decision, node)
	case decision.Holds() && !enforces:
		var why []string
		for _, r := range decision.Refusals {
			why = append(why, message.Refusal(r, node))
		}
		p.Waive(ctx, pod, string(decision.First().Cause), why...)
	case decision.Doubt != "":
		metrics.UnknownVerdicts.WithLabelValues(decision.Doubt).Inc()
	default:
		p.noteSplit(ctx, pod, node, decision)
	}
	return fwk.NewStatus(fwk.Skip)
}

// noteSplit tells the pod's owner what no kubelet does: that the pod will run slowly, across zones.
func (p *plugin) noteSplit(ctx context.Context, pod *v1.Pod, node string, decision admission.Decision) {
	if zones := decision.Placement.SplitOver(); zones != 0 {
		metrics.SplitPlacements.Inc()
		p.Handle.EventRecorder().WithLogger(klog.FromContext(ctx)).Eventf(pod, nil, v1.EventTypeWarning, "SplitAcrossZones", "Binding", "%s", message.Split(zones, node))
	}
}

// awaitTurn returns once the pod can overtake no other on its way to the node. Its group has been released, so after a
// time it waits only for the larger members to be bound, and at last it goes all the same.
func (p *plugin) awaitTurn(ctx context.Context, member *admission.Pod) {
	reportDue := time.Now().Add(memberPatience)
	_ = wait.PollUntilContextTimeout(ctx, bindPoll, 2*memberPatience, true, func(context.Context) (bool, error) {
		decision, _ := p.cluster.Claim(member, p.policy, func(admission.Decision, *admission.Node) bool { return false })
		return !decision.FollowsMembers && (decision.Outcome != admission.Wait || time.Now().After(reportDue)), nil
	})
}

// replacedWithItsVolume tells whether a rejection would serve the pod better than a hold. Its ephemeral volume may tie
// it to this node for good, while the pod that its controller makes next gets a new volume and can go anywhere.
func replacedWithItsVolume(pod *v1.Pod) bool {
	return metav1.GetControllerOfNoCopy(pod) != nil && slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral != nil })
}

func callOff(decision admission.Decision, node string) *fwk.Status {
	r := decision.First()
	metrics.BindRefusals.WithLabelValues(cmp.Or(r.Reason, string(r.Cause))).Inc()
	text := message.Sentences{"Node " + node + " changed just before the bind.", message.Refusal(r, node)}
	return fwk.NewStatus(fwk.Unschedulable, text.Within(hold.EventLimit))
}
