// Package stock finds out what the stock plugins of a scheduler's profile check, and what they leave out.
// It asks the plugins themselves, since one plugin cannot read another's arguments.
package stock

import (
	"context"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/features"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"
	"k8s.io/utils/lru"

	"headroom.internal/headroom/internal/model/admission"
)

// mostRemembered bounds the resource names whose answer is kept. Tenants choose those names.
const mostRemembered = 1024

// Profile may be made in a plugin's factory, but not asked before all factories have returned.
type Profile struct {
	handle  fwk.Handle
	filters func() map[string]fwk.FilterPlugin
	scorers func() sets.Set[string]
	ignored *lru.Cache
}

// Of returns the profile that a handle belongs to.
func Of(handle fwk.Handle) *Profile {
	scorers := sync.OnceValue(func() sets.Set[string] { return scorersOf(handle) })
	return &Profile{handle: handle, scorers: scorers, ignored: lru.New(mostRemembered), filters: sync.OnceValue(func() map[string]fwk.FilterPlugin {
		filters := map[string]fwk.FilterPlugin{}
		if f, ok := handle.(framework.Framework); ok {
			enabled := f.ListPlugins().Filter.Enabled
			// This is the only list of a profile's plugins that the framework hands out. Every stock filter is on it.
			for _, plugin := range f.EnqueueExtensions() {
				if filter, ok := plugin.(fwk.FilterPlugin); ok && slices.ContainsFunc(enabled, func(p config.Plugin) bool { return p.Name == filter.Name() }) {
					filters[filter.Name()] = filter
				}
			}
		}
		return filters
	})}
}

// ChecksTheBasics tells whether the profile has all the filters that admission.Policy.StockFiltersPassed stands for.
func (p *Profile) ChecksTheBasics() bool {
	filters := p.filters()
	return filters[names.NodeResourcesFit] != nil && filters[names.NodePorts] != nil &&
		filters[names.NodeAffinity] != nil && filters[names.TaintToleration] != nil
}

// Ignores tells whether NodeResourcesFit ignores an extended resource, by its arguments or for an extender.
func (p *Profile) Ignores(name v1.ResourceName) bool {
	if known, ok := p.ignored.Get(name); ok {
		return known.(bool)
	}
	ignored := p.fitsTwoIntoOne(name)
	p.ignored.Add(name, ignored)
	return ignored
}

func (p *Profile) fitsTwoIntoOne(name v1.ResourceName) bool {
	fit, ok := p.filters()[names.NodeResourcesFit].(interface {
		fwk.PreFilterPlugin
		fwk.FilterPlugin
	})
	if !ok {
		return false
	}
	pod := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{
		Resources: v1.ResourceRequirements{Requests: v1.ResourceList{name: resource.MustParse("2")}},
	}}}}
	node := framework.NewNodeInfo()
	node.SetNode(&v1.Node{Status: v1.NodeStatus{Allocatable: v1.ResourceList{name: resource.MustParse("1"), v1.ResourcePods: resource.MustParse("1")}}})
	ctx, cycle := context.Background(), framework.NewCycleState()
	_, status := fit.PreFilter(ctx, cycle, pod, nil)
	return status.IsSuccess() && fit.Filter(ctx, cycle, pod, node).IsSuccess()
}

// BackedByDRA tells whether a DeviceClass provides an extended resource.
func (p *Profile) BackedByDRA(name v1.ResourceName) bool { return p.DeviceClass(name) != "" }

// MayHaveClaims tells whether a pod has DRA claims, or asks for an extended resource that DRA may provide.
func (p *Profile) MayHaveClaims(pod *admission.Pod) bool {
	return admission.HasClaims(pod.Object()) || pod.UsesDRA(admission.Policy{BackedByDRA: p.BackedByDRA})
}

// DeviceClass is the name of the class that provides an extended resource, or empty.
func (p *Profile) DeviceClass(name v1.ResourceName) string {
	if manager := p.handle.SharedDRAManager(); manager != nil && utilfeature.DefaultFeatureGate.Enabled(features.DRAExtendedResource) {
		if class := manager.DeviceClassResolver().GetDeviceClass(name); class != nil {
			return class.Name
		}
	}
	return ""
}

// IgnoreOthersAntiAffinity makes InterPodAffinity overlook, for this cycle, the pods whose anti-affinity repels this one.
// Call it from a PreFilter that runs after that plugin's.
func (p *Profile) IgnoreOthersAntiAffinity(ctx context.Context, cycle fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) {
	plugin, ok := p.filters()[names.InterPodAffinity].(fwk.PreFilterPlugin)
	if !ok {
		return
	}
	for _, node := range nodes {
		for _, other := range node.GetPodsWithRequiredAntiAffinity() {
			// It fails if that plugin has skipped the pod, and then no pod repels it.
			if !plugin.PreFilterExtensions().RemovePod(ctx, cycle, pod, other, node).IsSuccess() {
				return
			}
		}
	}
}

// IgnoreRequests makes NodeResourcesFit take the pod for one that asks for nothing, in this cycle. That filter counts a
// deferred resize, and keeps a critical pod off a full node, where a kubelet does neither. The caller must check the room itself.
// Call it from a PreFilter that runs after that plugin's.
func (p *Profile) IgnoreRequests(ctx context.Context, cycle fwk.CycleState) {
	if fit, ok := p.filters()[names.NodeResourcesFit].(fwk.PreFilterPlugin); ok {
		fit.PreFilter(ctx, cycle, &v1.Pod{}, nil)
	}
}
