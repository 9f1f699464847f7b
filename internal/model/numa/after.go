package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// After returns the facts that a node with these pods would report once it had admitted one more. Where the kubelet
// has a choice, it gives one of the possible results. It returns nil if the pod takes nothing from a zone, if it fails,
// or if the result depends on pods in flight.
func (n *Node) After(pods []*v1.Pod, pod *v1.Pod) *Node {
	p := n.asSeen(NewPod(pod))
	at, known := n.resident(pod.UID)
	if p == nil || known || pod.UID == "" || p.TooComplex() || n.doubt != "" || n.hidesReuse(p) {
		return nil
	}
	v := n.With(pods)
	if v.hasFlights() {
		return nil
	}
	a := newAttempt(&n.machine)
	defer a.done()
	before, _ := a.afterFlights(v)
	after := before
	if !a.settle(&after, p) {
		return nil
	}
	held := n.taken(&before, &after)
	held.blocks = slices.DeleteFunc(slices.Clone(a.pinned), func(b block) bool { return a.isInit(&b) })

	// Pods that have left are dropped, since the new state may have given their room away.
	present := make(map[types.UID]bool, len(pods)+1)
	for _, other := range pods {
		present[other.UID] = !podutil.IsPodTerminal(other)
	}
	present[pod.UID] = true
	residents := slices.Concat(n.residents[:at], []resident{{uid: pod.UID, holding: held}}, n.residents[at:])
	residents = slices.DeleteFunc(residents, func(r resident) bool { return !present[r.uid] && !r.static })
	return &Node{machine: n.machine, now: after, bare: n.bare, residents: residents}
}

// taken is the CPUs and devices that are free in one state and not in the next.
func (m *machine) taken(before, after *state) (h holding) {
	cpus := before.cpus
	cpus.removeAll(&after.cpus)
	h.cpus = slices.Collect(cpus.cpus())
	for z := range m.ids {
		h.cpuCount[z] = before.cpuCount[z] - after.cpuCount[z]
	}
	for g := range m.groups {
		if count := before.devices[g] - after.devices[g]; count > 0 {
			h.devices = append(h.devices, heldDevices{int32(g), count})
		}
	}
	return h
}
