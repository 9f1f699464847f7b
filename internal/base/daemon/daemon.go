// Package daemon is the command line that the agent and the guard share. It imports little, to keep the agent small.
package daemon

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/version"
)

// Options are a program's own flags.
type Options interface {
	AddFlags(*pflag.FlagSet)
	Validate() error
}

// Main fills the options from the command line, calls run until a signal ends it, and returns the exit code.
// The command gives only the usage and the help.
func Main(cmd *cobra.Command, options Options, run func(context.Context, *rest.Config) error) int {
	kubeconfig := cmd.Flags().String("kubeconfig", "", "The cluster and the credentials to use. By default, those of its own pod.")
	options.AddFlags(cmd.Flags())
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	defer klog.Flush()
	cmd.Flags().AddGoFlag(logging.Lookup("v"))

	cmd.Args, cmd.SilenceUsage, cmd.Version = cobra.NoArgs, true, version.String(cmd.Name())
	cmd.SetVersionTemplate("{{.Version}}\n")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := options.Validate(); err != nil {
			return err
		}
		// With no path, only the pod's own service account is tried.
		rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: *kubeconfig}
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return errors.New("outside a pod, --kubeconfig must name a cluster")
		} else if err != nil {
			return fmt.Errorf("--kubeconfig: %w", err)
		}
		config.UserAgent = cmd.Name() + "/" + version.Headroom
		return run(cmd.Context(), config)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the program at once.
	if cmd.ExecuteContext(ctx) != nil {
		return 1
	}
	return 0
}
