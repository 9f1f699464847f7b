package source

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// planned is the nodes and the facts that a user's files hold.
type planned struct {
	nodes []*v1.Node
	facts map[string]*admission.Facts
	// added are the names of the nodes that the cluster does not have.
	added []string
}

// Plan has later reads of all nodes show these too, and has the facts stand in for any that are published.
func (c *Cluster) Plan(nodes []*v1.Node, facts []*v1alpha1.NodeFacts) {
	c.planned = planned{nodes: nodes, facts: map[string]*admission.Facts{}}
	for _, f := range facts {
		var err error
		if c.planned.facts[f.Name], err = admission.NewFacts(&f.Spec); err != nil {
			c.Fail(fmt.Errorf("the NodeFacts of %s: %w", f.Name, err))
		}
	}
}

// AddedNodes are the names of the planned nodes that are new. They are known once all nodes have been read.
func (c *Cluster) AddedNodes() []string { return c.planned.added }

// withPlanned adds the planned nodes to the cluster's. One that exists takes the labels, taints and cordon of its plan.
func (c *Cluster) withPlanned(nodes []*v1.Node) []*v1.Node {
	if len(c.planned.nodes)+len(c.planned.facts) == 0 {
		return nodes
	}
	byName, hostnames := map[string]*v1.Node{}, map[string]bool{}
	for _, node := range nodes {
		byName[node.Name], hostnames[node.Labels[v1.LabelHostname]] = node, true
	}
	c.planned.added = nil
	for _, plan := range c.planned.nodes {
		if live := byName[plan.Name]; live != nil {
			live.Labels, live.Spec.Unschedulable = labels.Merge(live.Labels, plan.Labels), live.Spec.Unschedulable || plan.Spec.Unschedulable
			if plan.Spec.Taints != nil {
				live.Spec.Taints = plan.Spec.Taints
			}
			continue
		}
		node := joined(plan, hostnames)
		if node.Status.Allocatable.Cpu().IsZero() || node.Status.Allocatable.Memory().IsZero() {
			c.Fail(fmt.Errorf("node/%s is not in the cluster, so it needs cpu and memory in status.allocatable or status.capacity", node.Name))
		}
		nodes, byName[node.Name], hostnames[node.Labels[v1.LabelHostname]] = append(nodes, node), node, true
		c.planned.added = append(c.planned.added, node.Name)
	}
	for name := range c.planned.facts {
		if byName[name] == nil {
			c.Fail(fmt.Errorf("the NodeFacts of %s belong to no node of the cluster or of the files", name))
		}
	}
	return nodes
}

// defaultMaxPods is the kubelet's.
const defaultMaxPods = 110

// joined fills in what a kubelet would report. A node that was copied from another gets a hostname of its own.
func joined(plan *v1.Node, hostnames map[string]bool) *v1.Node {
	node := plan.DeepCopy()
	system := cmp.Or(node.Labels[v1.LabelOSStable], node.Status.NodeInfo.OperatingSystem, string(v1.Linux))
	node.Labels = labels.Merge(node.Labels, labels.Set{v1.LabelOSStable: system})
	if hostname := node.Labels[v1.LabelHostname]; hostname == "" || hostnames[hostname] {
		node.Labels[v1.LabelHostname] = node.Name
	}
	if _, given := node.Status.Allocatable[v1.ResourcePods]; !given && node.Status.Allocatable != nil {
		node.Status.Allocatable[v1.ResourcePods] = *resource.NewQuantity(defaultMaxPods, resource.DecimalSI)
	}
	if node.Status.Capacity == nil {
		node.Status.Capacity = node.Status.Allocatable
	}
	if !slices.ContainsFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady }) {
		node.Status.Conditions = append(node.Status.Conditions, v1.NodeCondition{Type: v1.NodeReady, Status: v1.ConditionTrue})
	}
	return node
}
