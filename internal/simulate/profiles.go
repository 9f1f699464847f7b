package simulate

import (
	"cmp"
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/noderesources"
	frameworkruntime "k8s.io/kubernetes/pkg/scheduler/framework/runtime"

	"headroom.internal/headroom/internal/model/admission"
)

// profiles are the published ones.
type profiles []admission.Profile

func (all profiles) index(name string) int {
	return slices.IndexFunc(all, func(p admission.Profile) bool { return p.Name == name })
}

func (all profiles) of(pod *v1.Pod) admission.Profile {
	profile, _ := admission.ProfileAmong(all, pod.Spec.SchedulerName)
	return profile
}

// ProfileOf is the profile by which a simulator of the cluster judges a pod.
func (c Cluster) ProfileOf(pod *v1.Pod) admission.Profile { return profiles(c.Profiles).of(pod) }

// sameScheduler tells whether one process places both pods.
func (all profiles) sameScheduler(a, b *v1.Pod) bool {
	return a.Spec.SchedulerName == b.Spec.SchedulerName || all.index(a.Spec.SchedulerName) >= 0 && all.index(b.Spec.SchedulerName) >= 0
}

// profiledFit is NodeResourcesFit with the ignored resources of each pod's profile. One framework serves all the
// profiles, so that they see each other's volumes and devices.
type profiledFit struct {
	*noderesources.Fit
	byProfile map[string]*noderesources.Fit
}

func (f *profiledFit) Filter(ctx context.Context, state fwk.CycleState, pod *v1.Pod, node fwk.NodeInfo) *fwk.Status {
	return cmp.Or(f.byProfile[pod.Spec.SchedulerName], f.Fit).Filter(ctx, state, pod, node)
}

// fit turns the stock factory of NodeResourcesFit into one of profiledFit.
func (all profiles) fit(newFit frameworkruntime.PluginFactory) frameworkruntime.PluginFactory {
	return func(ctx context.Context, defaults runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
		plain, err := newFit(ctx, defaults, handle)
		if err != nil {
			return nil, err
		}
		fit := &profiledFit{Fit: plain.(*noderesources.Fit), byProfile: map[string]*noderesources.Fit{}}
		for _, profile := range all {
			args := defaults.(*config.NodeResourcesFitArgs).DeepCopy()
			args.IgnoredResources, args.IgnoredResourceGroups = profile.IgnoredByFit.Resources, profile.IgnoredByFit.Groups
			// A profile that does not validate is served by the defaults.
			if own, err := newFit(ctx, args, handle); err == nil {
				fit.byProfile[profile.Name] = own.(*noderesources.Fit)
			}
		}
		return fit, nil
	}
}

// nominator shows the stock filters the nominees of the scheduler that places the current pod, which are all that
// they would see. The framework calls no other method while it filters.
type nominator struct {
	fwk.PodNominator
	simulator *Simulator
	current   *v1.Pod
}

func (n *nominator) NominatedPodsForNode(node string) (own []fwk.PodInfo) {
	for _, nominee := range n.simulator.byName[node].nominees {
		if n.simulator.profiles.sameScheduler(nominee, n.current) {
			own = append(own, podInfo(nominee))
		}
	}
	return own
}
