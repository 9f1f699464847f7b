package explain

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/pkg/plugins/quotaheadroom"
)

var _ fwk.PodGroupPostFilterPlugin = (*plugin)(nil)

// shortfall is what is known of the first member that has no node.
type shortfall struct {
	text      string
	overQuota bool
}

// PodGroupPostFilter says which member is short of what. The framework puts that on the PodGroup and on the members that
// would have a node. It gives the member itself only the count of nodes by reason, so that one gets an Event.
func (p *plugin) PodGroupPostFilter(ctx context.Context, cycle fwk.PodGroupCycleState, group fwk.PodGroupInfo, place fwk.PodGroupSchedulingFunc) (*fwk.PodGroupPostFilterResult, *fwk.Status) {
	members, waits := membersOf(group), hold.Waits(cycle)
	if len(members) == 0 {
		return nil, fwk.NewStatus(fwk.Unschedulable)
	}
	// The framework keeps the failed attempt to itself, so the group is placed once more.
	var short shortfall
	if trial, outcome := place(ctx); outcome.IsRejected() {
		var err error
		if short, err = p.findShortfall(ctx, members, trial.ProposedAssignments); err != nil {
			klog.FromContext(ctx).Error(err, "Could not explain a pod group")
		}
	}

	nominations, gaveUp := nominationsOf(members), ""
	if !waits {
		gaveUp = p.giveUpEvicting(members)
	}
	switch {
	case gaveUp != "" && len(nominations) > 0:
		// Only a success changes the nomination of the member that has no node.
		for _, nomination := range nominations {
			nomination.NominatedNodeName = ""
		}
		return &fwk.PodGroupPostFilterResult{NominatingInfos: nominations}, status(fwk.Success, gaveUp+" "+short.text)
	case gaveUp != "":
		return nil, status(fwk.UnschedulableAndUnresolvable, gaveUp+" "+short.text)
	case waits && len(nominations) > 0:
		// Only a success keeps the members' nominations.
		return &fwk.PodGroupPostFilterResult{NominatingInfos: nominations}, status(fwk.Success, short.text)
	case waits, short.overQuota:
		return nil, status(fwk.UnschedulableAndUnresolvable, short.text)
	case !p.outranksAnyPod(members[0]) && !slices.ContainsFunc(members, func(pod *v1.Pod) bool { return p.stock.MayHaveClaims(admission.NewPod(pod)) }):
		// Preemption would find no victim, and its answer would replace ours.
		return nil, status(fwk.UnschedulableAndUnresolvable, short.text)
	}
	return nil, status(fwk.Unschedulable, strings.TrimSuffix(short.text, "."))
}

// giveUpEvicting says why the group must evict nobody, if some member keeps losing the room that was cleared for it.
func (p *plugin) giveUpEvicting(members []*v1.Pod) (why string) {
	snapshot, now := p.handle.SnapshotSharedLister().NodeInfos(), time.Now()
	// Every member is asked, since each counts its own rounds.
	for _, member := range members {
		if evictions := &p.notes.Of(member).evictions; evictions.giveUp(member, snapshot, now) && why == "" {
			why = message.GaveUpEvicting(evictions.lostOn, mostLostRounds, evictionPause)
		}
	}
	return why
}

// membersOf lists the pods that have no node, through every level of a composite group.
func membersOf(group fwk.PodGroupInfo) []*v1.Pod {
	if len(group.GetChildren()) == 0 {
		return group.GetUnscheduledPods()
	}
	var members []*v1.Pod
	for _, child := range group.GetChildren() {
		members = append(members, membersOf(child)...)
	}
	return members
}

func nominationsOf(members []*v1.Pod) map[types.NamespacedName]*fwk.NominatingInfo {
	nominations := map[types.NamespacedName]*fwk.NominatingInfo{}
	for _, pod := range members {
		if node := pod.Status.NominatedNodeName; node != "" {
			nominations[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}] = &fwk.NominatingInfo{NominatingMode: fwk.ModeOverride, NominatedNodeName: node}
		}
	}
	return nominations
}

func (p *plugin) outranksAnyPod(member *v1.Pod) bool {
	nodes, _ := p.handle.SnapshotSharedLister().NodeInfos().List() // A snapshot's list never fails.
	return slices.ContainsFunc(nodes, func(node fwk.NodeInfo) bool {
		return slices.ContainsFunc(node.GetPods(), func(info fwk.PodInfo) bool {
			return corev1helpers.PodPriority(info.GetPod()) < corev1helpers.PodPriority(member)
		})
	})
}

// findShortfall explains the first member that has no place, with the others in theirs.
func (p *plugin) findShortfall(ctx context.Context, members []*v1.Pod, placed []fwk.ProposedAssignment) (short shortfall, err error) {
	hasPlace := sets.New[types.UID]()
	for _, assignment := range placed {
		hasPlace.Insert(assignment.GetPod().UID)
	}
	first := slices.IndexFunc(members, func(pod *v1.Pod) bool { return !hasPlace.Has(pod.UID) })
	if first < 0 {
		return short, nil
	}
	snapshot := p.handle.MutableSnapshotSharedLister()
	if err := snapshot.StartMutations(); err != nil {
		return short, err
	}
	defer func() { err = errors.Join(err, snapshot.EndMutations()) }()
	cycle := framework.NewCycleState()
	cycle.SetPodGroupSchedulingCycle(framework.NewCycleState())
	for _, assignment := range placed {
		cycle.SetPodGroupSchedulingCycle(assignment.GetCycleState().GetPodGroupSchedulingCycle())
		pod, node := *assignment.GetPod(), assignment.GetNodeName()
		pod.Spec.NodeName = node
		info, _ := framework.NewPodInfo(&pod) // Like the scheduler, it makes do without the affinity terms that do not parse.
		if err := snapshot.AddPod(info, node); err != nil {
			return short, err
		}
		// This takes the member's volumes and DRA devices.
		p.handle.RunReservePluginsReserve(ctx, assignment.GetCycleState(), &pod, node)
		defer p.handle.RunReservePluginsUnreserve(ctx, assignment.GetCycleState(), &pod, node)
	}
	nodes, err := snapshot.NodeInfos().List()
	if err != nil {
		return short, err
	}
	return p.explainMember(ctx, cycle, members[first], len(placed), nodes), nil
}

func (p *plugin) explainMember(ctx context.Context, cycle fwk.CycleState, member *v1.Pod, placed int, nodes []fwk.NodeInfo) shortfall {
	statuses, blocked := p.filter(ctx, cycle, member, nodes)
	seen := tallyOf(nodes, statuses)
	text, changed := p.notes.Of(member).wording.Text(meaning{refusals: seen.meaning, generation: member.Generation, placed: placed}, time.Now(), func() string {
		sentences := message.Sentences{message.Member(member.Name, placed)}
		if blocked != nil {
			return append(sentences, blocked.Message()+".").Within(textLimit)
		}
		return append(sentences, message.Pending(admission.NewPod(member), nodes, statuses.Get)...).Within(textLimit)
	})
	if changed {
		p.announce(ctx, member, text)
	}
	return shortfall{text: text, overQuota: blocked != nil && blocked.Plugin() == quotaheadroom.Name}
}

// filter runs the profile's filters. blocked is set if the pod is refused before any node is looked at.
func (p *plugin) filter(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (statuses *framework.NodeToStatus, blocked *fwk.Status) {
	statuses = framework.NewDefaultNodeToStatus()
	profile, ok := p.handle.(framework.Framework)
	if !ok {
		return statuses, nil
	}
	candidates, blocked, _ := profile.RunPreFilterPlugins(ctx, cycle, pod)
	if !blocked.IsSuccess() {
		statuses.SetAbsentNodesStatus(blocked)
		return statuses, blocked
	}
	for _, node := range nodes {
		if name := node.Node().Name; candidates.AllNodes() || candidates.NodeNames.Has(name) {
			statuses.Set(name, profile.RunFilterPluginsWithNominatedPods(ctx, cycle, pod, node))
		}
	}
	return statuses, nil
}
