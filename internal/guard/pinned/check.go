// Package pinned keeps pods that name their node from being rejected by its kubelet in a loop.
package pinned

import (
	"errors"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/model/admission"
)

const (
	byNode       = "node"
	byNomination = "nomination"
)

// Config is what the check needs from the rest of the guard.
type Config struct {
	Pods, Nodes cache.SharedIndexInformer
	Knowledge   func(node string) admission.Knowledge
	WarnOnly    bool

	SchedulerName, SchedulerLease string
	SchedulerIsLive               func() bool
}

// Check judges pinned pods.
type Check struct {
	Config
	arrivals arrivals
	// lastDemands is used only under the lock of arrivals.
	lastDemands demands
}

// New must be called before the informers start.
func New(config Config) (*Check, error) {
	c := &Check{Config: config}
	_, err := c.Pods.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) { c.arrivals.seen(object.(*v1.Pod)) }})
	return c, errors.Join(err, c.Pods.AddIndexers(cache.Indexers{byNode: podNode, byNomination: podNomination}))
}

func podNode(object any) ([]string, error) { return []string{object.(*v1.Pod).Spec.NodeName}, nil }

func podNomination(object any) ([]string, error) {
	if node := admission.NominatedTo(object.(*v1.Pod)); node != "" {
		return []string{node}, nil
	}
	return nil, nil
}

// node returns nil if there is no such node.
func (c *Check) node(name string) *v1.Node {
	object, _, _ := c.Nodes.GetStore().GetByKey(name) // Never fails.
	node, _ := object.(*v1.Node)
	return node
}

func (c *Check) podsOn(node string) []*v1.Pod { return c.podsBy(byNode, node) }

func (c *Check) nomineesFor(node string) []*v1.Pod { return c.podsBy(byNomination, node) }

func (c *Check) podsBy(index, node string) (pods []*v1.Pod) {
	objects, _ := c.Pods.GetIndexer().ByIndex(index, node) // Fails only on an index that does not exist.
	for _, object := range objects {
		pods = append(pods, object.(*v1.Pod))
	}
	return pods
}
