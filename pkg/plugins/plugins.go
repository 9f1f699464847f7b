// Package plugins adds Headroom's four plugins to a scheduler:
//
//	command := app.NewSchedulerCommand(plugins.Options()...)
//
// Then call EnableByDefault, or have a profile list all four under multiPoint, NodeAdmission also
// under bind and Explain also under postFilter, which puts those two first there.
package plugins

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	upstreamv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	upstreamdefaults "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins/names"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/pkg/plugins/explain"
	"headroom.internal/headroom/pkg/plugins/nodeadmission"
	"headroom.internal/headroom/pkg/plugins/quotaheadroom"
	"headroom.internal/headroom/pkg/plugins/rejectionbackoff"
)

var registerArgs = sync.OnceFunc(func() {
	configv1.AddToScheme(scheme.Scheme)
	configv1.AddToScheme(upstreamdefaults.GetPluginArgConversionScheme())
})

// Options registers the plugins and their arguments. It enables none.
func Options() []app.Option {
	registerArgs()
	return []app.Option{
		app.WithPlugin(nodeadmission.Name, nodeadmission.New),
		app.WithPlugin(rejectionbackoff.Name, rejectionbackoff.New),
		app.WithPlugin(quotaheadroom.Name, quotaheadroom.New),
		app.WithPlugin(explain.Name, explain.New),
	}
}

// EnableByDefault makes the plugins default ones in this process: every profile has them, in the right places,
// unless it disables them under multiPoint. If prepare is not nil, it sees each configuration before any default is set.
func EnableByDefault(prepare func(*upstreamv1.KubeSchedulerConfiguration)) {
	registerArgs()
	scheme.Scheme.AddTypeDefaultingFunc(&upstreamv1.KubeSchedulerConfiguration{}, func(object any) {
		config := object.(*upstreamv1.KubeSchedulerConfiguration)
		if prepare != nil {
			prepare(config)
		}
		if len(config.Profiles) == 0 {
			config.Profiles = []upstreamv1.KubeSchedulerProfile{{}}
		}
		for i := range config.Profiles {
			enable(&config.Profiles[i])
		}
		upstreamdefaults.SetObjectDefaults_KubeSchedulerConfiguration(config)
		for i := range config.Profiles {
			inheritIgnoredResources(&config.Profiles[i], config.Extenders)
		}
	})
}

func enable(profile *upstreamv1.KubeSchedulerProfile) {
	if profile.Plugins == nil {
		profile.Plugins = &upstreamv1.Plugins{}
	}
	all := &profile.Plugins.MultiPoint
	for _, name := range []string{nodeadmission.Name, rejectionbackoff.Name, quotaheadroom.Name, explain.Name} {
		if open(all, name) {
			all.Enabled = append(all.Enabled, upstreamv1.Plugin{Name: name})
		}
	}
	// A plugin that is listed under multiPoint and also under an extension point runs first there.
	for name, point := range map[string]*upstreamv1.PluginSet{nodeadmission.Name: &profile.Plugins.Bind, explain.Name: &profile.Plugins.PostFilter} {
		if lists(all.Enabled, name) && open(point, name) {
			point.Enabled = slices.Insert(point.Enabled, 0, upstreamv1.Plugin{Name: name})
		}
	}
}

// open tells whether a set neither enables nor disables a plugin.
func open(set *upstreamv1.PluginSet, name string) bool {
	return !lists(set.Enabled, name) && !lists(set.Disabled, name) && !lists(set.Disabled, "*")
}

func lists(plugins []upstreamv1.Plugin, name string) bool {
	return slices.ContainsFunc(plugins, func(p upstreamv1.Plugin) bool { return p.Name == name })
}

// inheritIgnoredResources tells NodeAdmission what its profile ignores, since a plugin cannot see another's arguments.
func inheritIgnoredResources(profile *upstreamv1.KubeSchedulerProfile, extenders []upstreamv1.Extender) {
	ours, ok := argsOf(profile, nodeadmission.Name).(*configv1.NodeAdmissionArgs)
	if !ok {
		return
	}
	if fit, ok := argsOf(profile, stock.NodeResourcesFit).(*upstreamv1.NodeResourcesFitArgs); ok {
		ours.IgnoredResources = append(ours.IgnoredResources, fit.IgnoredResources...)
		ours.IgnoredResourceGroups = append(ours.IgnoredResourceGroups, fit.IgnoredResourceGroups...)
	}
	for _, extender := range extenders {
		for _, resource := range extender.ManagedResources {
			if resource.IgnoredByScheduler {
				ours.IgnoredResources = append(ours.IgnoredResources, resource.Name)
			}
		}
	}
	ours.IgnoredResources = slices.Compact(slices.Sorted(slices.Values(ours.IgnoredResources)))
	ours.IgnoredResourceGroups = slices.Compact(slices.Sorted(slices.Values(ours.IgnoredResourceGroups)))
}

func argsOf(profile *upstreamv1.KubeSchedulerProfile, plugin string) runtime.Object {
	if i := slices.IndexFunc(profile.PluginConfig, func(c upstreamv1.PluginConfig) bool { return c.Name == plugin }); i >= 0 {
		return profile.PluginConfig[i].Args.Object
	}
	return nil
}
