package command

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	stock "k8s.io/kubernetes/pkg/scheduler/framework/plugins"

	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/pkg/plugins"
)

// mostTypos is how far a disabled name may be from a plugin's and still be taken for a slip.
// Many configurations disable plugins that Kubernetes has since removed, and those must go on loading.
const mostTypos = 2

// validatePluginNames refuses the names that upstream would ignore in silence, leaving the plugin at its defaults.
func validatePluginNames(c *config.KubeSchedulerConfiguration) error {
	known := slices.Concat(slices.Sorted(maps.Keys(plugins.Registry())), slices.Sorted(maps.Keys(stock.NewInTreeRegistry())))
	var errs field.ErrorList
	check := func(path *field.Path, name string, disabled bool) {
		if slices.Contains(known, name) {
			return
		}
		if nearest, typos := message.Nearest(name, known); !disabled || typos <= mostTypos {
			errs = append(errs, field.Invalid(path.Child("name"), name, fmt.Sprintf("no plugin has that name; the nearest is %s", nearest)))
		}
	}
	for i, profile := range c.Profiles {
		path := field.NewPath("profiles").Index(i)
		for j, plugin := range profile.PluginConfig {
			check(path.Child("pluginConfig").Index(j), plugin.Name, false)
		}
		// Going by the fields covers the extension points that upstream adds later.
		for point, value := range reflect.ValueOf(*profile.Plugins).Fields() {
			set, _ := value.Interface().(config.PluginSet)
			at := path.Child("plugins", strings.ToLower(point.Name[:1])+point.Name[1:])
			// These lists have been merged with the defaults, so an index would not be the file's.
			for _, plugin := range set.Enabled {
				check(at.Child("enabled"), plugin.Name, false)
			}
			for _, plugin := range set.Disabled {
				check(at.Child("disabled"), plugin.Name, true)
			}
		}
	}
	return errs.ToAggregate()
}

func validateArgs(c *config.KubeSchedulerConfiguration) error {
	var errs []error
	for i, profile := range c.Profiles {
		for j, plugin := range profile.PluginConfig {
			if args, ok := plugin.Args.(interface{ Validate(*field.Path) error }); ok {
				errs = append(errs, args.Validate(field.NewPath("profiles").Index(i).Child("pluginConfig").Index(j).Child("args")))
			}
		}
	}
	return errors.Join(errs...)
}
