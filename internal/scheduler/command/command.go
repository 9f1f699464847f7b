// Package command is upstream's scheduler command with Headroom's plugins and defaults.
package command

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	upstreamv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/base/version"
	"headroom.internal/headroom/pkg/plugins"
)

const program = "headroom-scheduler"

// A bind is one request, so upstream's 50 a second cap a scheduler at 50 pods a second, far below
// what it can decide. API Priority and Fairness protects the server whatever a client allows itself.
const (
	defaultQPS   = 500
	defaultBurst = 1000
)

// New returns the command.
func New() *cobra.Command {
	plugins.EnableByDefault(setDefaults)
	command := app.NewSchedulerCommand(plugins.Options()...)
	command.Use = program
	command.Long = `Headroom is the Kubernetes scheduler with four more plugins, which keep a pod off the
nodes whose kubelet would reject it and say what it is short of. With no --config it
serves the pods whose schedulerName is "` + names.Scheduler + `", under the Lease ` + names.SchedulerLease + `.`
	flags := command.Flags()
	for name, value := range map[string]string{
		"leader-elect-resource-name": names.SchedulerLease,
		"kube-api-qps":               fmt.Sprint(defaultQPS),
		"kube-api-burst":             fmt.Sprint(defaultBurst),
	} {
		flags.Lookup(name).DefValue = value // For the help text: only a flag that was given overrides the configuration.
	}

	// Upstream's step fixes the feature gates, so the server's version must be known before it.
	applyGates, run := command.PersistentPreRunE, command.RunE
	command.PersistentPreRunE = nil
	command.RunE = func(command *cobra.Command, args []string) error {
		if flags.Changed("version") {
			_, err := fmt.Fprintln(command.OutOrStdout(), version.String(program))
			return err
		}
		connection, err := connect(command)
		if err != nil {
			return err
		}
		if !flags.Changed("write-config-to") {
			if err := followServer(command, connection); err != nil {
				return err
			}
		}
		if err := applyGates(command, args); err != nil {
			return err
		}
		return run(command, args)
	}
	return command
}

// setDefaults keeps a bare configuration from competing for the stock scheduler's pods and Lease.
func setDefaults(c *upstreamv1.KubeSchedulerConfiguration) {
	if len(c.Profiles) == 0 {
		c.Profiles = []upstreamv1.KubeSchedulerProfile{{}}
	}
	if len(c.Profiles) == 1 && c.Profiles[0].SchedulerName == nil {
		c.Profiles[0].SchedulerName = new(names.Scheduler)
	}
	c.LeaderElection.ResourceName = cmp.Or(c.LeaderElection.ResourceName, names.SchedulerLease)
	c.ClientConnection.QPS = cmp.Or(c.ClientConnection.QPS, defaultQPS)
	c.ClientConnection.Burst = cmp.Or(c.ClientConnection.Burst, defaultBurst)
}

// connect finds the API server as upstream will, and on the way refuses bad arguments without needing that server.
func connect(command *cobra.Command) (*rest.Config, error) {
	value := func(flag string) string { return command.Flags().Lookup(flag).Value.String() }
	kubeconfig := value("kubeconfig")
	if file := value("config"); file != "" {
		loaded, err := options.LoadConfigFromFile(klog.Background(), file)
		if err == nil {
			err = validateArgs(loaded)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file, err)
		}
		kubeconfig = loaded.ClientConnection.Kubeconfig
	}
	return clientcmd.BuildConfigFromFlags(value("master"), kubeconfig)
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
