// Package plugins adds Headroom's plugins to a scheduler:
//
//	command := app.NewSchedulerCommand(plugins.Options()...)
//
// Then call EnableByDefault, or have a profile list them under multiPoint, ZonePacking after the other filters and with
// its weight. List NodeAdmission also under bind and Explain also under postFilter and podGroupPostFilter,
// which puts those two first there.
package plugins

import (
	"slices"
	"sync"

	upstreamv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	upstreamdefaults "k8s.io/kubernetes/pkg/scheduler/apis/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/framework/runtime"
	"k8s.io/utils/ptr"

	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
	"headroom.internal/headroom/pkg/plugins/explain"
	"headroom.internal/headroom/pkg/plugins/nodeadmission"
	"headroom.internal/headroom/pkg/plugins/quotaheadroom"
	"headroom.internal/headroom/pkg/plugins/rejectionbackoff"
	"headroom.internal/headroom/pkg/plugins/scaleup"
	"headroom.internal/headroom/pkg/plugins/zonepacking"
)

var registerArgs = sync.OnceFunc(func() {
	configv1.AddToScheme(scheme.Scheme)
	configv1.AddToScheme(upstreamdefaults.GetPluginArgConversionScheme())
})

// Registry returns the plugins' factories by name, and registers their arguments. It enables none.
// It is for a scheduler that is built with scheduler.New, which must also be given scheduler.WithKubeConfig.
func Registry() runtime.Registry {
	registerArgs()
	return runtime.Registry{
		nodeadmission.Name:    nodeadmission.New,
		rejectionbackoff.Name: rejectionbackoff.New,
		quotaheadroom.Name:    quotaheadroom.New,
		zonepacking.Name:      zonepacking.New,
		explain.Name:          explain.New,
		scaleup.Name:          scaleup.New,
	}
}

// Options is Registry in the form that app.NewSchedulerCommand takes.
func Options() []app.Option {
	var options []app.Option
	for name, factory := range Registry() {
		options = append(options, app.WithPlugin(name, factory))
	}
	return options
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
			// A plugin can read only its profile's percentage, which means the same as the global one.
			if global := config.PercentageOfNodesToScore; config.Profiles[i].PercentageOfNodesToScore == nil && ptr.Deref(global, 0) != 0 {
				config.Profiles[i].PercentageOfNodesToScore = new(*global)
			}
		}
		upstreamdefaults.SetObjectDefaults_KubeSchedulerConfiguration(config)
	})
}

func enable(profile *upstreamv1.KubeSchedulerProfile) {
	if profile.Plugins == nil {
		profile.Plugins = &upstreamv1.Plugins{}
	}
	all := &profile.Plugins.MultiPoint
	for _, name := range []string{nodeadmission.Name, rejectionbackoff.Name, quotaheadroom.Name, scaleup.Name, zonepacking.Name, explain.Name} {
		if open(all, name) {
			all.Enabled = append(all.Enabled, upstreamv1.Plugin{Name: name})
		}
	}
	// Upstream's default weight of 1 would leave the choice to the stock scores.
	for _, set := range []*upstreamv1.PluginSet{all, &profile.Plugins.Score} {
		for i := range set.Enabled {
			if plugin := &set.Enabled[i]; plugin.Name == zonepacking.Name && plugin.Weight == nil {
				plugin.Weight = new(int32(zonepacking.Weight))
			}
		}
	}
	// A plugin that is listed under multiPoint and also under an extension point runs first there.
	for point, name := range map[*upstreamv1.PluginSet]string{
		&profile.Plugins.Bind: nodeadmission.Name, &profile.Plugins.PostFilter: explain.Name, &profile.Plugins.PodGroupPostFilter: explain.Name,
	} {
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
