// Package placement asks the scheduler's own plugins, and Headroom's model of the kubelet, where pods could run.
// It works on a copy of the cluster. The plugins are given no client, so they cannot write to the real one.
package placement

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
)

// Simulator is a scheduler over a census. Its failures go to the Cluster's Err.
type Simulator struct {
	// Complete is false when the user may not read something that bears on the pods. What is refused then
	// is still refused, as a rule, but what is accepted may not fit.
	Complete bool
	// NodesKnown is false when there is nothing to place pods on.
	NodesKnown bool

	cluster   *source.Cluster
	framework framework.Framework
	snapshot  *schedulercache.Snapshot
	informers informers.SharedInformerFactory
	nodes     []*node
	byName    map[string]*node
	// cursor is where the next search starts, so that every node gets its turn.
	cursor int

	devices        fwk.SharedDRAManager
	deviceClaims   feed
	claimTemplates map[cache.ObjectName]*resourcev1.ResourceClaimTemplate
	invented       int
}

// node pairs the scheduler's view of a node with the kubelet's.
type node struct {
	fwk.NodeInfo
	knowledge admission.Knowledge
	// view is nil after the node's pods have changed.
	view *admission.Node
}

func (n *node) kubelet() *admission.Node {
	if n.view == nil {
		pods := make([]*v1.Pod, len(n.GetPods()))
		for i, info := range n.GetPods() {
			pods[i] = info.GetPod()
		}
		n.view = admission.NewNode(n.Node(), pods, n.knowledge)
	}
	return n.view
}

// Scene is what a simulation is about.
type Scene struct {
	// Pods are like those that will be tried. They decide what is read, and how much of it is kept.
	Pods []*v1.Pod
	// Removable are the pods that Remove may be given.
	Removable map[types.UID]bool
	// Applied are objects to take as existing.
	Applied []runtime.Object
}

// New reads what the scene needs. It returns nil after a failure.
func New(ctx context.Context, c *source.Cluster, scene Scene) *Simulator {
	interest := interestOf(scene.Pods)
	census := c.Census(ctx, source.Query{Zones: interest.zones, Keep: func(pod *v1.Pod, node *v1.Node) bool {
		return scene.Removable[pod.UID] || interest.in(pod, node)
	}})
	s := &Simulator{Complete: census.NodesKnown && census.PodsKnown, NodesKnown: census.NodesKnown, cluster: c,
		informers: informers.NewSharedInformerFactory(nil, 0), byName: map[string]*node{},
		claimTemplates: map[cache.ObjectName]*resourcev1.ResourceClaimTemplate{}}
	if !census.NodesKnown {
		return s
	}

	// A filter that cannot see its objects would refuse every node, so it is left out.
	left := []string{stock.DefaultPreemption}
	if interest.namespaces && !s.loadNamespaces(ctx) {
		s.Complete = false
	}
	if interest.disks && !s.loadVolumes(ctx) {
		s.Complete, left = false, append(left, stock.VolumeBinding, stock.VolumeZone, stock.VolumeRestrictions, stock.NodeVolumeLimits)
	}
	if !s.loadDevices(ctx, scene.Pods) {
		s.Complete, left = false, append(left, stock.DynamicResources)
	}
	if interest.affinity && !census.PodsKnown {
		left = append(left, stock.InterPodAffinity, stock.PodTopologySpread)
	}
	if c.Err() == nil {
		c.Fail(s.fillSnapshot(census))
		c.Fail(s.startFramework(ctx, left))
	}
	if c.Err() != nil {
		return nil
	}
	s.assumeApplied(scene.Applied)
	return s
}

func (s *Simulator) fillSnapshot(census *source.Census) error {
	objects := make([]*v1.Node, len(census.Nodes))
	for i, n := range census.Nodes {
		objects[i] = n.Node
	}
	s.snapshot = schedulercache.NewSnapshot(nil, objects)
	if err := s.snapshot.StartMutations(); err != nil {
		return err
	}
	blank := podInfo(source.Blank)
	for _, n := range census.Nodes {
		for _, pod := range n.Pods() {
			info := blank
			if pod != source.Blank {
				info = podInfo(pod)
			}
			if err := s.snapshot.AddPod(info, n.Name); err != nil {
				return err
			}
		}
		info, err := s.snapshot.Get(n.Name)
		if err != nil {
			return err
		}
		s.byName[n.Name] = &node{NodeInfo: info, knowledge: n.Knowledge}
		s.nodes = append(s.nodes, s.byName[n.Name])
	}
	return nil
}

// podInfo, like the scheduler, makes do without the affinity terms that it cannot parse.
func podInfo(pod *v1.Pod) *framework.PodInfo {
	info, _ := framework.NewPodInfo(pod)
	return info
}

func (s *Simulator) startFramework(ctx context.Context, left []string) error {
	metrics.Register() // The framework records into them unasked.
	defaults, err := latest.Default()
	if err != nil {
		return err
	}
	profile := &defaults.Profiles[0]
	enabled := &profile.Plugins.MultiPoint.Enabled
	*enabled = slices.DeleteFunc(*enabled, func(plugin config.Plugin) bool { return slices.Contains(left, plugin.Name) })
	s.framework, err = frameworkruntime.NewFramework(ctx, plugins.NewInTreeRegistry(), profile,
		frameworkruntime.WithInformerFactory(s.informers),
		frameworkruntime.WithSnapshotSharedLister(s.snapshot),
		frameworkruntime.WithSharedDRAManager(s.devices),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(s.informers.Storage().V1().CSINodes().Lister())))
	return err
}

// invent gives an object that does not exist yet what the API server would.
func (s *Simulator) invent(object metav1.Object) {
	s.invented++
	object.SetUID(types.UID(fmt.Sprint("invented-", s.invented)))
	object.SetResourceVersion("1")
}

// Create readies a pod that does not exist yet, and makes the claims that controllers would make for it.
func (s *Simulator) Create(ctx context.Context, pod *v1.Pod) {
	s.invent(pod)
	s.addEphemeralClaims(pod)
	s.addTemplatedClaims(ctx, pod)
}

// Remove takes one of the scene's removable pods off its node, and frees the devices that were its alone.
func (s *Simulator) Remove(ctx context.Context, pod *v1.Pod) {
	// A pod that ended between two reads is not there, which is just as good.
	if n := s.byName[pod.Spec.NodeName]; n != nil && s.snapshot.RemovePod(klog.FromContext(ctx), pod, pod.Spec.NodeName) == nil {
		n.view = nil
		s.releaseClaims(pod)
	}
}

// Nodes are the cluster's nodes, in order of name.
func (s *Simulator) Nodes() []*v1.Node {
	nodes := make([]*v1.Node, len(s.nodes))
	for i, n := range s.nodes {
		nodes[i] = n.Node()
	}
	return nodes
}
