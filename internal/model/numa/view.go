package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// View is a node with a given set of pods on it. It is safe for concurrent use.
type View struct {
	node *Node
	// settled is what is left once the departed have gone, and before any pod in flight has come.
	settled  *state
	departed []*holding // kept only if there are pods in flight
	inFlight []flight
	// holders leaves out the pods in flight.
	holders podCounts
	// complexInFlight tells that a pod in flight is too complex to follow, and so is missing from inFlight.
	complexInFlight bool
	// stepsToRead is the cost of going once through inFlight.
	stepsToRead int
}

// flight is alike pods that are on the node and not in its facts.
type flight struct {
	pod   *Pod
	count int
	// started tells that their status shows them admitted, so they precede any new pod.
	started bool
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
		uid := pod.UID
		static, isMirror := pod.Annotations[v1.MirrorPodAnnotationKey]
		if isMirror {
			uid = types.UID(static)
		}
		// Most pods of a busy node concern no manager, and looking each of them up would be most of the work.
		if podutil.IsPodTerminal(pod) || !isMirror && !concernsManagers(pod) {
			continue
		}
		if i, ok := n.resident(uid); ok {
			present[i] = true
		} else if !isMirror {
			v.expect(pod)
		}
	}
	for i := range n.residents {
		r := &n.residents[i]
		stays := func(pod *v1.Pod) bool { return pod.UID == r.uid && !podutil.IsPodTerminal(pod) }
		if !present[i] && !r.static && !slices.ContainsFunc(pods, stays) {
			v.depart(&r.holding)
		} else {
			v.holders.add(n.zonesOf(&r.holding))
		}
	}
	return v
}

func (v *View) expect(pod *v1.Pod) {
	p := v.node.asSeen(NewResident(pod))
	started := pod.Status.StartTime != nil
	if p == nil || !v.node.awaited(p, started, mayHaveBeenResized(pod)) {
		return
	}
	if p.TooComplex() || v.node.hidesReuse(p) {
		v.complexInFlight = true
		return
	}
	// Past the bound of the search it no longer matters which pods are alike.
	known := v.inFlight[:min(len(v.inFlight), maxFlights)]
	if i := slices.IndexFunc(known, func(f flight) bool { return f.started == started && v.node.alike(f.pod, p) }); i >= 0 {
		v.inFlight[i].count++
	} else {
		v.inFlight = append(v.inFlight, flight{p, 1, started})
		v.stepsToRead += p.stepsToRead()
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

func (v *View) hasFlights() bool { return len(v.inFlight) > 0 || v.complexInFlight }

// Doubt is not empty if the node as a whole cannot be modelled.
func (v *View) Doubt() string { return v.node.doubt }
