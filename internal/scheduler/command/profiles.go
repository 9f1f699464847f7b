package command

import (
	"cmp"
	"context"
	"os"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/pkg/plugins/nodeadmission"
	"headroom.internal/headroom/pkg/plugins/quotaheadroom"
	"headroom.internal/headroom/pkg/plugins/rejectionbackoff"
)

const publishInterval = 2 * time.Second

// publishProfiles writes the profiles on the scheduler's Lease once this host holds it. The guard and the kubectl
// plugin read them there, so nobody has to repeat the scheduler's configuration to them.
func publishProfiles(ctx context.Context, leases coordinationclient.LeaseInterface, name string, profiles []admission.Profile) {
	host, _ := os.Hostname() // Upstream does not start without it.
	_ = wait.PollUntilContextCancel(ctx, publishInterval, true, func(ctx context.Context) (bool, error) {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		if err != nil || !strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), host+"_") {
			return false, nil //nolint:nilerr // Leader election reports trouble with the Lease.
		}
		if leader.SetProfiles(lease, profiles) {
			if _, err = leases.Update(ctx, lease, metav1.UpdateOptions{}); err != nil {
				klog.FromContext(ctx).V(2).Info("Could not publish the profiles yet", "err", err)
			}
		}
		return err == nil, nil
	})
}

func profilesOf(c *config.KubeSchedulerConfiguration) []admission.Profile {
	var byExtenders []string
	for _, extender := range c.Extenders {
		for _, resource := range extender.ManagedResources {
			if resource.IgnoredByScheduler {
				byExtenders = append(byExtenders, resource.Name)
			}
		}
	}
	var profiles []admission.Profile
	for _, given := range c.Profiles {
		profile := admission.Profile{Name: given.SchedulerName}
		for _, plugin := range given.PluginConfig {
			switch args := plugin.Args.(type) {
			case *config.NodeResourcesFitArgs:
				profile.IgnoredByFit = admission.Ignored{Resources: args.IgnoredResources, Groups: args.IgnoredResourceGroups}
			case *configv1.NodeAdmissionArgs:
				profile.NodeAdmission = args.Mode
				profile.IgnoredByAdmission = admission.Ignored{Resources: args.IgnoredResources, Groups: args.IgnoredResourceGroups}
			case *configv1.RejectionBackoffArgs:
				profile.RejectionBackoff = args.Mode
			case *configv1.QuotaHeadroomArgs:
				profile.QuotaHeadroom = args.Mode
			}
		}
		// Upstream puts the extenders' list in the place of the plugin's own.
		if len(byExtenders) > 0 {
			profile.IgnoredByFit.Resources = byExtenders
		}
		profile.NodeAdmission = modeIn(given.Plugins, nodeadmission.Name, profile.NodeAdmission)
		profile.RejectionBackoff = modeIn(given.Plugins, rejectionbackoff.Name, profile.RejectionBackoff)
		profile.QuotaHeadroom = modeIn(given.Plugins, quotaheadroom.Name, profile.QuotaHeadroom)
		profiles = append(profiles, profile)
	}
	return profiles
}

func modeIn(plugins *config.Plugins, name string, given configv1.Mode) configv1.Mode {
	if !slices.ContainsFunc(slices.Concat(plugins.MultiPoint.Enabled, plugins.PreFilter.Enabled), func(p config.Plugin) bool { return p.Name == name }) {
		return configv1.Off
	}
	return cmp.Or(given, configv1.Enforce)
}
