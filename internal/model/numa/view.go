package numa

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/refusal"
)

// View is a node with a given set of pods on it. It is safe for concurrent use.
type View struct {
	node *Node
	// settled is what is left once the departed have gone, and before any pod in flight has come.
	settled  *state
	departed []*holding // kept only if there are pods in flight
	inFlight []flight

	recent recent
}

// flight is alike pods that are on the node and not in its facts.
type flight struct {
	pod   *Pod
	count int
	// started tells that their status shows them admitted, so they precede any new pod.
	started bool
}

// recent keeps the verdicts on the last few shapes of pod: replicas come in runs, and most nodes do not change
// between them.
type recent struct {
	sync.Mutex
	shapes   [4]Shape
	verdicts [4]Verdict
	next     int
}

// With returns the node as it is, or will be, with exactly these API pods on it. Pods of the facts that are not
// among them have left, static pods apart. Those that are not in the facts are in flight.
func (n *Node) With(pods []*v1.Pod) *View {
	v := &View{node: n, settled: &n.now}
	if n.doubt != "" || !n.staticCPUs && !n.staticMemory && len(n.pools) == 0 {
		return v
	}
	present := make([]bool, len(n.residents))
	for _, pod := range pods {
		if pod.Status.Phase == v1.PodSucceeded || pod.Status.Phase == v1.PodFailed {
			continue
		}
		uid := pod.UID
		static, isMirror := pod.Annotations[v1.MirrorPodAnnotationKey]
		if isMirror {
			uid = types.UID(static)
		}
		if i, ok := n.resident(uid); ok {
			present[i] = true
		} else if !isMirror {
			v.expect(pod)
		}
	}
	for i := range n.residents {
		if r := &n.residents[i]; !present[i] && !r.static {
			v.depart(&r.holding)
		}
	}
	return v
}

func (v *View) expect(pod *v1.Pod) {
	p := v.node.asSeen(NewPod(pod))
	started := pod.Status.StartTime != nil
	if p == nil || !v.node.awaited(p, started) {
		return
	}
	// Past the bound of the search it no longer matters which pods are alike.
	known := v.inFlight[:min(len(v.inFlight), maxFlights)]
	if i := slices.IndexFunc(known, func(f flight) bool { return f.started == started && v.node.alike(f.pod, p) }); i >= 0 {
		v.inFlight[i].count++
	} else {
		v.inFlight = append(v.inFlight, flight{p, 1, started})
	}
}

func (v *View) depart(h *holding) {
	if v.settled == &v.node.now {
		v.settled = new(v.node.now)
	}
	v.node.release(v.settled, h)
	if len(v.inFlight) > 0 {
		v.departed = append(v.departed, h)
	}
}

// Doubt is not empty if the node as a whole cannot be modelled.
func (v *View) Doubt() string { return v.node.doubt }

// Admit judges one more pod, which may be nil.
func (v *View) Admit(p *Pod) Verdict {
	if p = v.node.asSeen(p); p == nil {
		return Verdict{}
	}
	if v.node.doubt != "" {
		return Verdict{Outcome: Unknown, Doubt: v.node.doubt}
	}
	r := &v.recent
	r.Lock()
	defer r.Unlock()
	i := slices.Index(r.shapes[:], p.shape)
	if i < 0 {
		i, r.next = r.next, (r.next+1)%len(r.shapes)
		r.verdicts[i], r.shapes[i] = v.judge(p), p.shape
	}
	return r.verdicts[i]
}

func (v *View) judge(p *Pod) Verdict {
	a := newAttempt(&v.node.machine)
	defer a.done()
	verdict := a.judge(v.settled, p)
	if len(v.inFlight) > 0 && !beyondHelp(verdict.Refusal.Cause) && (verdict.Outcome != Admitted || !v.hasRoomForAll(p)) {
		verdict = v.judgeInEveryOrder(a, p)
	}
	if r := &verdict.Refusal; verdict.Outcome == Refused && r.Cause != refusal.InFlight {
		if blamesDRA(r, p) {
			return Verdict{Outcome: Unknown, Doubt: DoubtDRA}
		}
		r.Evictable = a.judge(&v.node.bare, p).Outcome != Refused
	}
	return verdict
}

// beyondHelp tells that a refusal stands whatever other pods come first.
func beyondHelp(cause refusal.Cause) bool {
	switch cause {
	case refusal.PartialCore, refusal.FractionalMemory, refusal.PageSize, refusal.SharedPool:
		return true
	}
	return false
}
