// Package command is upstream's scheduler command with Headroom's plugins and defaults.
package command

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	upstreamv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/cmd/kube-scheduler/app"
	"k8s.io/kubernetes/cmd/kube-scheduler/app/options"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/latest"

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
	command := app.NewSchedulerCommand(append(plugins.Options(), compactPods)...)
	command.Use = program
	command.Long = `Headroom is the Kubernetes scheduler with six more plugins, which keep a pod off the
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
		loaded, connection, err := connect(command)
		if err != nil {
			return err
		}
		if !flags.Changed("write-config-to") {
			if err := followServer(command, connection); err != nil {
				return err
			}
			if err := startPublishing(command, loaded, connection); err != nil {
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

// connect finds the configuration and the API server as upstream will, and refuses bad arguments without needing that server.
func connect(command *cobra.Command) (*config.KubeSchedulerConfiguration, *rest.Config, error) {
	value := func(flag string) string { return command.Flags().Lookup(flag).Value.String() }
	loaded, err := latest.Default()
	if err != nil {
		return nil, nil, err
	}
	kubeconfig := value("kubeconfig")
	if file := value("config"); file != "" {
		if loaded, err = options.LoadConfigFromFile(klog.Background(), file); err == nil {
			err = errors.Join(validatePluginNames(loaded), validateArgs(loaded))
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", file, err)
		}
		kubeconfig = loaded.ClientConnection.Kubeconfig
	}
	connection, err := clientcmd.BuildConfigFromFlags(value("master"), kubeconfig)
	return loaded, connection, err
}
