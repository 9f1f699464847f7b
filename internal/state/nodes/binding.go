package nodes

import (
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/admission"
)

// binding is the pods that have had their last look, and that the API does not yet show on their nodes.
type binding struct {
	mu   sync.Mutex
	pods map[string][]*v1.Pod
	// nodeOf is needed because a watch that was interrupted may show a pod's end without ever having shown it bound.
	nodeOf map[types.UID]string
}

// Claim judges a pod against the newest state of its node, which pod.Spec.NodeName names.
// Unless it is refused, the pod counts there from then on, until it is seen bound or gone, or is released.
func (c *Cluster) Claim(pod *admission.Pod) admission.Verdict {
	object := pod.Object()
	name := object.Spec.NodeName
	node, err := c.nodes.Get(name)
	if err != nil || admission.Exempt(node) {
		return admission.Verdict{}
	}
	b := &c.binding
	b.mu.Lock()
	defer b.mu.Unlock()
	pods := slices.DeleteFunc(c.PodsOn(name), sameAs(object))
	for _, other := range b.pods[name] {
		if !slices.ContainsFunc(pods, sameAs(other)) {
			pods = append(pods, other)
		}
	}
	verdict := admission.NewNode(node, pods, c.Reports.Get(name)).Judge(pod)
	if !verdict.Refused {
		if b.pods == nil {
			b.pods, b.nodeOf = map[string][]*v1.Pod{}, map[types.UID]string{}
		}
		b.pods[name], b.nodeOf[object.UID] = append(b.pods[name], object), name
	}
	return verdict
}

// Release undoes Claim, if there was one.
func (c *Cluster) Release(pod *v1.Pod) {
	b := &c.binding
	b.mu.Lock()
	defer b.mu.Unlock()
	name, claimed := b.nodeOf[pod.UID]
	if !claimed {
		return
	}
	delete(b.nodeOf, pod.UID)
	if rest := slices.DeleteFunc(b.pods[name], sameAs(pod)); len(rest) > 0 {
		b.pods[name] = rest
	} else {
		delete(b.pods, name)
	}
}

func sameAs(pod *v1.Pod) func(*v1.Pod) bool {
	return func(other *v1.Pod) bool { return other.UID == pod.UID }
}
