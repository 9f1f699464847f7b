// Package simulate places pods on a copy of a cluster, with the stock scheduler's plugins and Headroom's own decision.
// It has no client, so it cannot write to the real one.
package simulate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/nodevolumelimits"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/kubernetes/pkg/scheduler/metrics"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/stock"
)

// Simulator is a scheduler over a copy of a cluster. It is not safe for concurrent use.
type Simulator struct {
	framework framework.Framework
	stock     *stock.Profile
	profiles  profiles
	nominator nominator
	snapshot  *shown
	growth    growth
	unread    Unread
	informers informers.SharedInformerFactory
	nodes     []*node
	byName    map[string]*node
	// cursor is where the next search starts, so that every node gets its turn.
	cursor int
	// judged counts the times that a node was asked about a pod, which is what a search costs.
	judged int
	// trials is how many are under way, and undo takes their changes back.
	trials int
	undo   []func()
	// successors are by the UID of the pod that they replace.
	successors map[types.UID]*v1.Pod

	findNamespace func(name string) *v1.Namespace
	namespaces    map[string]*v1.Namespace

	findHandler admission.RuntimeClasses
	// appliedHandlers are those of the RuntimeClasses that are about to be created.
	appliedHandlers map[string]string

	devices        fwk.SharedDRAManager
	deviceClaims   feed
	claimTemplates map[cache.ObjectName]*resourcev1.ResourceClaimTemplate
	findTemplate   func(namespace, name string) *resourcev1.ResourceClaimTemplate
	invented       int
	err            error
}

// New returns a simulator that lasts until ctx ends.
func New(ctx context.Context, c Cluster) (*Simulator, error) {
	s := &Simulator{
		profiles: c.Profiles, unread: c.Unread, informers: informers.NewSharedInformerFactory(nil, 0), byName: map[string]*node{},
		claimTemplates: map[cache.ObjectName]*resourcev1.ResourceClaimTemplate{}, findTemplate: c.ClaimTemplate,
		findNamespace: c.Namespace, namespaces: map[string]*v1.Namespace{},
		findHandler: c.RuntimeClasses, appliedHandlers: map[string]string{}, successors: map[types.UID]*v1.Pod{},
	}
	s.nominator.simulator = s
	s.load(c.Objects)
	if err := errors.Join(s.err, s.startDevices(ctx, c.Objects), s.fillSnapshot(c)); err != nil {
		return nil, err
	}
	if err := s.startFramework(ctx, c.Unread); err != nil {
		return nil, err
	}
	s.assumeApplied(c.Applied)
	return s, nil
}

// Err is the first failure. After one, the simulator's answers mean nothing.
func (s *Simulator) Err() error { return s.err }

func (s *Simulator) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

func (s *Simulator) fillSnapshot(c Cluster) (err error) {
	if s.growth, err = newGrowth(c); err != nil {
		return err
	}
	objects := make([]*v1.Node, len(c.Nodes))
	for i, n := range c.Nodes {
		objects[i] = n.Object
	}
	s.snapshot = &shown{Snapshot: schedulercache.NewSnapshot(nil, append(objects, s.growth.spares...))}
	if err := s.snapshot.StartMutations(); err != nil {
		return err
	}
	var last *framework.PodInfo
	for _, n := range c.Nodes {
		name := n.Object.Name
		for _, pod := range n.Pods {
			// A caller may list one stand-in for many pods, to save memory.
			if last == nil || last.Pod != pod {
				last = podInfo(pod)
			}
			if err := s.snapshot.AddPod(last, name); err != nil {
				return err
			}
		}
		if err := s.show(name, n.Knowledge); err != nil {
			return err
		}
	}
	for _, nominee := range c.Nominees {
		if n := s.byName[admission.NominatedTo(nominee)]; n != nil {
			n.nominees = append(n.nominees, nominee)
		}
	}
	return nil
}

// show makes a node of the snapshot part of the cluster.
func (s *Simulator) show(name string, knowledge admission.Knowledge) error {
	info, err := s.snapshot.Get(name)
	if err != nil {
		return err
	}
	s.byName[name] = &node{NodeInfo: info, knowledge: knowledge}
	s.nodes, s.snapshot.infos = append(s.nodes, s.byName[name]), append(s.snapshot.infos, info)
	return nil
}

// endNomination gives up the room that was promised to a pod which has now been placed.
func (s *Simulator) endNomination(pod *v1.Pod) {
	if n := s.byName[admission.NominatedTo(pod)]; n != nil {
		before := n.nominees
		n.nominees = slices.DeleteFunc(slices.Clone(before), func(nominee *v1.Pod) bool { return nominee.UID == pod.UID })
		n.changed()
		s.onUndo(func() {
			n.nominees = before
			n.changed()
		})
	}
}

func (s *Simulator) infos() []fwk.NodeInfo { return s.snapshot.infos }

// podInfo, like the scheduler, makes do without the affinity terms that it cannot parse.
func podInfo(pod *v1.Pod) *framework.PodInfo {
	info, _ := framework.NewPodInfo(pod)
	return info
}

// prepareMetrics creates the scheduler's metrics, since the framework always records into them. It registers none.
var prepareMetrics = sync.OnceFunc(func() {
	if metrics.PluginExecutionDuration == nil {
		metrics.InitMetrics()
	}
})

func (s *Simulator) startFramework(ctx context.Context, unread Unread) error {
	left := []string{names.DefaultPreemption}
	if unread.Volumes {
		left = append(left, names.VolumeBinding, names.VolumeZone, names.VolumeRestrictions, names.NodeVolumeLimits)
	}
	if unread.Devices {
		left = append(left, names.DynamicResources)
	}
	if unread.Pods {
		left = append(left, names.InterPodAffinity, names.PodTopologySpread)
	}
	registry := plugins.NewInTreeRegistry()
	registry[names.NodeResourcesFit] = s.profiles.fit(registry[names.NodeResourcesFit])

	prepareMetrics()
	defaults, err := latest.Default()
	if err != nil {
		return err
	}
	profile := &defaults.Profiles[0]
	enabled := &profile.Plugins.MultiPoint.Enabled
	*enabled = slices.DeleteFunc(*enabled, func(plugin config.Plugin) bool { return slices.Contains(left, plugin.Name) })
	s.framework, err = frameworkruntime.NewFramework(ctx, registry, profile,
		frameworkruntime.WithPodNominator(&s.nominator),
		frameworkruntime.WithInformerFactory(s.informers),
		frameworkruntime.WithSnapshotSharedLister(s.snapshot),
		frameworkruntime.WithSharedDRAManager(s.devices),
		frameworkruntime.WithSharedCSIManager(nodevolumelimits.NewCSIManager(s.informers.Storage().V1().CSINodes().Lister())))
	s.stock = stock.Of(s.framework)
	return err
}

// invent gives an object that does not exist yet what the API server would.
func (s *Simulator) invent(object metav1.Object) {
	s.invented++
	object.SetUID(types.UID(fmt.Sprint("invented-", s.invented)))
	object.SetResourceVersion("1")
}

// Create readies a pod that does not exist yet, and makes the claims that controllers would make for it.
func (s *Simulator) Create(pod *v1.Pod) {
	s.invent(pod)
	s.addEphemeralClaims(pod)
	s.addTemplatedClaims(pod)
}

// Remove takes a pod off its node, and frees the devices that were its alone.
func (s *Simulator) Remove(ctx context.Context, pod *v1.Pod) {
	// A pod that ended between two reads is not there, which is just as good.
	if n := s.byName[pod.Spec.NodeName]; n != nil && s.snapshot.RemovePod(klog.FromContext(ctx), pod, pod.Spec.NodeName) == nil {
		n.changed()
		s.releaseClaims(pod)
		s.onUndo(func() {
			s.fail(s.snapshot.AddPod(podInfo(pod), pod.Spec.NodeName))
			n.changed()
		})
	}
}

// Nodes are the cluster's nodes, in the order given.
func (s *Simulator) Nodes() []*v1.Node {
	nodes := make([]*v1.Node, len(s.nodes))
	for i, n := range s.nodes {
		nodes[i] = n.Node()
	}
	return nodes
}
