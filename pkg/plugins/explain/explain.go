// Package explain is the plugin that says what a pod is short of, by how much, and what would help.
// It also ends PostFilter early where evicting pods would be needless or in vain.
package explain

import (
	"context"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/scheduler/scaleup"
	"headroom.internal/headroom/internal/state/stock"
	"headroom.internal/headroom/pkg/plugins/internal/ranking"
)

// Name is the plugin's name in a scheduler's configuration.
const Name = "Explain"

// textLimit leaves room in the Event for the count of nodes by reason.
const textLimit = 700

type plugin struct {
	handle fwk.Handle
	stock  *stock.Profile
	notes  *hold.Notes[note]
	asker  *scaleup.Asker
	// leadsChain is nil unless Explain is the first PostFilter plugin of that profile.
	leadsChain func() framework.Framework
}

// note is what is remembered of a pod between attempts.
type note struct {
	wording   hold.Wording[meaning]
	evictions evictions
}

// meaning is all of a pod's situation that is worth a new message.
type meaning struct {
	refusals   uint64
	generation int64
	nominated  string
	gaveUp     bool
	// placed counts the other members of its group that would have a node.
	placed int
}

var _ fwk.PostFilterPlugin = (*plugin)(nil)

// New is the plugin's factory. It must come first in the extension points postFilter and podGroupPostFilter.
func New(ctx context.Context, _ runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	notes, err := hold.NewNotes[note](ctx, handle)
	if err != nil {
		return nil, err
	}
	return &plugin{handle: handle, stock: stock.Of(handle), notes: notes, asker: scaleup.For(ctx, handle),
		leadsChain: sync.OnceValue(func() framework.Framework { return chainLedBy(handle) })}, nil
}

func (*plugin) Name() string { return Name }

func (p *plugin) PostFilter(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, statuses fwk.NodeToStatusReader) (*fwk.PostFilterResult, *fwk.Status) {
	if _, err := cycle.Read(inChainKey); err == nil {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	if ranking.Shortlisted(cycle) {
		// Most nodes were left out of this attempt, so it is no ground for holding the pod or for evicting another.
		p.handle.Activate(klog.FromContext(ctx), map[string]*v1.Pod{string(pod.UID): pod})
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, "The best nodes changed during the attempt, so the pod is being tried again.")
	}
	snapshot := p.handle.SnapshotSharedLister().NodeInfos()
	nodes, err := snapshot.List()
	if err != nil {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	prepared, note, now := admission.NewPod(pod), p.notes.Of(pod), time.Now()
	seen := tallyOf(nodes, statuses)
	waits := hold.Waits(cycle)
	gaveUp := !waits && note.evictions.giveUp(pod, snapshot, now)
	aboutAutoscalers := p.asker.Held(pod, nodes, statuses)

	text, changed := note.wording.Text(meaning{refusals: seen.meaning, generation: pod.Generation, nominated: pod.Status.NominatedNodeName, gaveUp: gaveUp}, now, func() string {
		sentences := message.Pending(prepared, nodes, p.statusesToTell(prepared, nodes, statuses))
		if aboutAutoscalers != "" {
			sentences = append(sentences, aboutAutoscalers)
		}
		if gaveUp {
			sentences = append(message.Sentences{message.GaveUpEvicting(note.evictions.lostOn, mostLostRounds, evictionPause)}, sentences...)
		}
		return sentences.Within(textLimit)
	})

	if waits {
		// A nil result keeps the pod's nomination.
		return nil, lastWord(text, len(nodes), statuses, "")
	}
	// A pod that the guard took off its node would not have preempted there, so it must not now.
	mayEvict := seen.resolvable && !gaveUp && admission.PinnedTo(pod) == ""
	switch {
	case mayEvict:
	case p.stock.MayHaveClaims(prepared) && ruleOutEviction(nodes, statuses):
		// DynamicResources comes next, and may free a claim that ties the pod to a node.
	default:
		// This spares the work and the words of the plugins that would try in vain.
		return framework.NewPostFilterResultWithNominatedNode(""), lastWord(text, len(nodes), statuses, "")
	}
	switch result, outcome, ran := p.runRestOfChain(ctx, cycle, pod, statuses); {
	case ran && outcome.IsRejected():
		return result, lastWord(text, len(nodes), statuses, outcome.Message())
	case ran:
		return result, outcome
	}
	// Here the count of nodes comes first, and may push the text out of the framework's Event.
	if changed && text != "" && seen.bytes+len(text) > hold.EventLimit {
		p.announce(ctx, pod, text)
	}
	// The framework goes on with a comma and what the next plugins have to say.
	return nil, status(fwk.Unschedulable, strings.TrimSuffix(text, "."))
}

func (p *plugin) announce(ctx context.Context, pod *v1.Pod, text string) {
	p.handle.EventRecorder().WithLogger(klog.FromContext(ctx)).Eventf(pod, nil, v1.EventTypeWarning, "Explained", "Scheduling", "%s", text)
}

// ruleOutEviction marks every node as one where preemption cannot help, and reports whether it could.
func ruleOutEviction(nodes []fwk.NodeInfo, statuses fwk.NodeToStatusReader) bool {
	writable, ok := statuses.(*framework.NodeToStatus)
	if !ok {
		return false
	}
	for _, node := range nodes {
		name := node.Node().Name
		if status := statuses.Get(name); status.Code() == fwk.Unschedulable {
			writable.Set(name, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, status.Reasons()...).WithPlugin(status.Plugin()))
		}
	}
	return true
}

func status(code fwk.Code, text string) *fwk.Status {
	if text == "" {
		return fwk.NewStatus(code)
	}
	return fwk.NewStatus(code, text)
}
