package nodes

import (
	"slices"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
)

const (
	byNomination = "headroom.nominatedNodeName"
	// anyNode is the key under which that index has all its pods.
	anyNode = ""
	// nominationSpan is how long a node with no victim left waits for its nominee, whose scheduler may be down.
	nominationSpan = 30 * time.Second
)

// nominations are the promises that other schedulers have made. Upstream counts only a scheduler's own.
type nominations struct {
	mu sync.Mutex
	// waits has the nodes that have a nominee and no victim.
	waits map[string]*nomineeWait
}

type nomineeWait struct {
	timer  *time.Timer
	lapsed bool
}

// Nominees returns, by node, the pods above this one's priority to which other schedulers have promised room.
func (c *Cluster) Nominees(above *v1.Pod) map[string][]*v1.Pod {
	var byNode map[string][]*v1.Pod
	for _, pod := range c.indexed(byNomination, anyNode) {
		if node := pod.Status.NominatedNodeName; admission.Outranks(pod, above) && !c.nominations.lapsed(node) {
			if byNode == nil {
				byNode = map[string][]*v1.Pod{}
			}
			byNode[node] = append(byNode[node], pod)
		}
	}
	return byNode
}

func (n *nominations) lapsed(node string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	wait := n.waits[node]
	return wait != nil && wait.lapsed
}

func (c *Cluster) promisedNode(pod *v1.Pod) string {
	if node := admission.NominatedTo(pod); node != "" && !c.Enforces(pod.Spec.SchedulerName) {
		return node
	}
	return ""
}

func (c *Cluster) nominationKeys(object any) ([]string, error) {
	if node := c.promisedNode(object.(*v1.Pod)); node != "" {
		return []string{node, anyNode}, nil
	}
	return nil, nil
}

// followNominations takes both sides of a pod's change.
func (c *Cluster) followNominations(sides ...*v1.Pod) {
	for _, pod := range sides {
		if pod == nil {
			continue
		}
		node := c.promisedNode(pod)
		if admission.Victim(pod) {
			node = pod.Spec.NodeName
		}
		if node != "" {
			c.restartWait(node)
			c.nomineesChanged(node)
		}
	}
}

func (c *Cluster) restartWait(node string) {
	n := &c.nominations
	n.mu.Lock()
	defer n.mu.Unlock()
	if wait := n.waits[node]; wait != nil {
		wait.timer.Stop()
		delete(n.waits, node)
	}
	if len(c.indexed(byNomination, node)) == 0 || slices.ContainsFunc(c.PodsOn(node), admission.Victim) {
		return
	}
	wait := &nomineeWait{}
	wait.timer = time.AfterFunc(nominationSpan, func() {
		n.mu.Lock()
		wait.lapsed = true
		n.mu.Unlock()
		c.nomineesChanged(node)
	})
	if n.waits == nil {
		n.waits = map[string]*nomineeWait{}
	}
	n.waits[node] = wait
}

func (c *Cluster) nomineesChanged(node string) {
	for _, o := range *c.observers.Load() {
		if o.Nominees != nil {
			o.Nominees(node)
		}
	}
}
