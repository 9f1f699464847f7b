package rejectionbackoff

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/scheduler/metrics"
	"headroom.internal/headroom/internal/state/nodes"
)

const sweepInterval = 250 * time.Millisecond

// startLearning feeds the book. Standby replicas do so too, and so take over with the lessons learnt.
func (p *plugin) startLearning(ctx context.Context) {
	logger := klog.FromContext(ctx)
	p.Cluster.Observe(nodes.Observer{
		Pod:       p.podChanged,
		Node:      p.nodeChanged,
		Knowledge: p.knowledgeChanged,
		Rejected:  func(failure nodes.Failure) { p.learn(logger, failure) },
		Failed:    func(pod *v1.Pod) { p.book.Reported(pod.Spec.NodeName, pod.UID) },
		Replayed:  p.dropDisproved,
	})
	go wait.UntilWithContext(ctx, func(context.Context) {
		p.book.Sweep(time.Now())
		metrics.Lessons.WithLabelValues(p.Handle.ProfileName()).Set(float64(p.book.Len()))
	}, sweepInterval)
}

func (p *plugin) learn(logger klog.Logger, failure nodes.Failure) {
	pod, r := failure.Pod, failure.Rejection
	prevented := failure.Foreseen && p.Cluster.Enforces(p.Handle.ProfileName())
	if !prevented && !kubelettypes.IsMirrorPod(pod) {
		logger.V(2).Info("Learning from a rejection", "pod", klog.KObj(pod), "node", pod.Spec.NodeName, "reason", r.Reason, "message", r.Message)
		p.book.Learn(lessons.NewPod(pod), r, failure.Scene, r.At)
	}
}

func (p *plugin) podChanged(before, after *v1.Pod) {
	defer p.unstarted.update(before, after)
	switch {
	case after == nil:
		p.podEnded(before)
	case after.Spec.NodeName == "" || p.book.Empty():
	case before == nil && kubelettypes.IsMirrorPod(after):
		p.book.MirrorAppeared(after)
	case before == nil || before.Status.StartTime == nil:
		if after.Status.StartTime != nil {
			p.book.PodStarted(after)
		}
	case shrank(before, after):
		p.book.PodLeft(after, time.Now())
	}
}

func (p *plugin) podEnded(pod *v1.Pod) {
	node := pod.Spec.NodeName
	switch {
	case node == "":
	case pod.Status.StartTime != nil:
		p.book.Reported(node, pod.UID)
		p.book.PodLeft(pod, time.Now())
	case pod.DeletionTimestamp != nil:
		p.book.Reported(node, pod.UID)
	default:
		// The two watches race. Whichever comes second ends the suspicion.
		p.book.Suspect(lessons.NewPod(pod), time.Now())
		if p.Cluster.HasReported(pod.UID) {
			p.book.Reported(node, pod.UID)
		}
	}
}

func shrank(before, after *v1.Pod) bool {
	now := resources.Of(after)
	for name, amount := range resources.Of(before) {
		if now[name] < amount {
			return true
		}
	}
	return false
}

func (p *plugin) nodeChanged(before, after *v1.Node) {
	switch {
	case before == nil:
	case after == nil:
		p.book.NodeDeleted(before.Name)
	default:
		p.book.NodeChanged(before, after, time.Now())
	}
}

func (p *plugin) knowledgeChanged(node string) {
	if p.Cluster.Reports.Get(node).Facts != nil && p.Cluster.Enforces(p.Handle.ProfileName()) {
		p.book.NodeInformed(node, time.Now())
	}
}

// dropDisproved tries each rebuilt lesson on the pods that its node has admitted since.
func (p *plugin) dropDisproved() {
	p.book.Sweep(time.Now())
	for _, node := range p.book.Nodes() {
		pods := slices.DeleteFunc(p.Cluster.PodsOn(node), func(pod *v1.Pod) bool { return pod.Status.StartTime == nil })
		slices.SortFunc(pods, func(a, b *v1.Pod) int { return a.Status.StartTime.Compare(b.Status.StartTime.Time) })
		earlier := framework.NewNodeInfo()
		for _, pod := range pods {
			p.book.Disprove(lessons.NewPod(pod), occupancy{earlier})
			earlier.AddPod(pod)
		}
	}
}
