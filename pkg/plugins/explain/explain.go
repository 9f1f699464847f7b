// Package explain is the plugin that says what a pod is short of, by how much, and what would help.
package explain

import (
	"context"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/hold"
)

// Name is the plugin's name in a scheduler's configuration.
const Name = "Explain"

const (
	// textLimit leaves room in the Event for the count of nodes by reason, which comes first.
	textLimit = 700
	// Those counts take this much besides their reasons: the opening words, and a number for each.
	openingBytes, bytesPerCount = 40, 8
)

type plugin struct{ handle fwk.Handle }

var _ fwk.PostFilterPlugin = plugin{}

// New is the plugin's factory. In the postFilter extension point it must come first, or an Event's size limit may cut its text.
func New(_ context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	return plugin{handle}, nil
}

func (plugin) Name() string { return Name }

func (p plugin) PostFilter(ctx context.Context, _ fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	nodes, err := p.handle.SnapshotSharedLister().NodeInfos().List()
	if err != nil {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	var seen tally
	text := message.Pending(admission.NewPod(pod, admission.Options{}), nodes, func(node string) *fwk.Status {
		return seen.add(statuses.Get(node))
	}).Within(textLimit)
	if text != "" && openingBytes+seen.bytes+len(text) > hold.EventLimit {
		p.handle.EventRecorder().WithLogger(klog.FromContext(ctx)).Eventf(pod, nil, v1.EventTypeWarning, "Explained", "Scheduling", "%s", text)
	}
	// A pod that the guard took off its node would not have preempted there, so it must not now.
	_, pinned := pod.Annotations[names.PinnedAnnotation]
	if !pinned && (seen.resolvable || len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil) {
		// The framework goes on with a comma and what preemption has to say.
		return nil, status(fwk.Unschedulable, strings.TrimSuffix(text, "."))
	}
	// Neither evicting pods nor freeing claims can help, so spare the work and the words of the plugins that would try.
	return framework.NewPostFilterResultWithNominatedNode(""), status(fwk.UnschedulableAndUnresolvable, text)
}

func status(code fwk.Code, text string) *fwk.Status {
	if text == "" {
		return fwk.NewStatus(code)
	}
	return fwk.NewStatus(code, text)
}

// tally notes what the framework's own part of the message will be made of.
type tally struct {
	resolvable bool
	reasons    []string
	bytes      int
}

func (t *tally) add(status *fwk.Status) *fwk.Status {
	if status == nil {
		return nil
	}
	t.resolvable = t.resolvable || status.Code() == fwk.Unschedulable
	for _, reason := range status.Reasons() {
		if t.bytes <= hold.EventLimit && !slices.Contains(t.reasons, reason) {
			t.reasons = append(t.reasons, reason)
			t.bytes += len(reason) + bytesPerCount
		}
	}
	return status
}
