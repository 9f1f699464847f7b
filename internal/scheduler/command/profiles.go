package command

import (
	"cmp"
	"context"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/metrics/legacyregistry"
	_ "k8s.io/component-base/metrics/prometheus/clientgo/leaderelection"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/leader"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/pkg/plugins/nodeadmission"
	"headroom.internal/headroom/pkg/plugins/quotaheadroom"
	"headroom.internal/headroom/pkg/plugins/rejectionbackoff"
	"headroom.internal/headroom/pkg/plugins/zonepacking"
)

// publishing looks often at first, when the Lease is about to be taken, and then as often as leader election does.
var publishing = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 1.1, Steps: math.MaxInt, Cap: 2 * time.Second}

// publishProfiles keeps the profiles on the scheduler's Lease while this process holds it. The guard and the kubectl
// plugin read them there, so nobody has to repeat the scheduler's configuration to them.
func publishProfiles(ctx context.Context, leases coordinationclient.LeaseInterface, name string, profiles []admission.Profile) {
	host, _ := os.Hostname() // Upstream does not start without it.
	_ = publishing.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		lease, err := leases.Get(ctx, name, metav1.GetOptions{})
		// If this process became the leader only after that read, the update meets a conflict.
		if err == nil && strings.HasPrefix(ptr.Deref(lease.Spec.HolderIdentity, ""), host+"_") && leader.SetProfiles(lease, profiles) && isLeader() {
			_, err = leases.Update(ctx, lease, metav1.UpdateOptions{})
		}
		if err != nil {
			klog.FromContext(ctx).V(2).Info("Could not publish the profiles yet", "err", err)
		}
		return false, nil
	})
}

// isLeader reads upstream's gauge, since its command keeps the elector and its identity to itself.
// The host's name is not enough: a static pod shares it with the stock scheduler that it replaces.
func isLeader() bool {
	families, _ := legacyregistry.DefaultGatherer.Gather() // It returns what it could gather.
	for _, family := range families {
		if family.GetName() == "leader_election_master_status" {
			return len(family.GetMetric()) > 0 && family.GetMetric()[0].GetGauge().GetValue() == 1
		}
	}
	return false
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
			case *configv1.ScaleUpArgs:
				profile.Autoscaler = args.Autoscaler
			case *configv1.QuotaHeadroomArgs:
				profile.QuotaHeadroom = args.Mode
			case *configv1.ZonePackingArgs:
				profile.ZonePacking = args.Strategy
			}
		}
		// Upstream puts the extenders' list in the place of the plugin's own.
		if len(byExtenders) > 0 {
			profile.IgnoredByFit.Resources = byExtenders
		}
		profile.NodeAdmission = modeIn(given.Plugins, nodeadmission.Name, profile.NodeAdmission)
		profile.RejectionBackoff = modeIn(given.Plugins, rejectionbackoff.Name, profile.RejectionBackoff)
		profile.QuotaHeadroom = modeIn(given.Plugins, quotaheadroom.Name, profile.QuotaHeadroom)
		profile.ZonePacking = strategyIn(given.Plugins, profile.ZonePacking)
		profiles = append(profiles, profile)
	}
	return profiles
}

func strategyIn(plugins *config.Plugins, given configv1.Strategy) configv1.Strategy {
	named := func(p config.Plugin) bool { return p.Name == zonepacking.Name }
	disables := func(p config.Plugin) bool { return named(p) || p.Name == "*" }
	for _, point := range []config.PluginSet{plugins.PreScore, plugins.Score} {
		if !slices.ContainsFunc(point.Enabled, named) && (!slices.ContainsFunc(plugins.MultiPoint.Enabled, named) || slices.ContainsFunc(point.Disabled, disables)) {
			return ""
		}
	}
	return cmp.Or(given, configv1.Pack)
}

func modeIn(plugins *config.Plugins, name string, given configv1.Mode) configv1.Mode {
	if !slices.ContainsFunc(slices.Concat(plugins.MultiPoint.Enabled, plugins.PreFilter.Enabled), func(p config.Plugin) bool { return p.Name == name }) {
		return configv1.Off
	}
	return cmp.Or(given, configv1.Enforce)
}

// startPublishing finds the Lease as upstream will: a flag that was given overrides the configuration.
func startPublishing(command *cobra.Command, loaded *config.KubeSchedulerConfiguration, connection *rest.Config) error {
	setting := func(flag, configured string) string {
		if command.Flags().Changed(flag) {
			return command.Flags().Lookup(flag).Value.String()
		}
		return configured
	}
	election := loaded.LeaderElection
	if setting("leader-elect", strconv.FormatBool(election.LeaderElect)) != "true" {
		return nil
	}
	connection = rest.CopyConfig(connection)
	connection.Timeout = versionInterval // A request that hangs must not end the publishing.
	client, err := coordinationclient.NewForConfig(connection)
	if err != nil {
		return err
	}
	go publishProfiles(command.Context(), client.Leases(setting("leader-elect-resource-namespace", election.ResourceNamespace)),
		setting("leader-elect-resource-name", election.ResourceName), profilesOf(loaded))
	return nil
}
