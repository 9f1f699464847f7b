// Command headroom-agent publishes what only a node knows about admission, as that node's NodeFacts.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/agent"
	"headroom.internal/headroom/internal/version"
)

const program = "headroom-agent"

func main() {
	staySmall()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := command().ExecuteContext(ctx)
	stop()
	klog.Flush()
	if err != nil {
		os.Exit(1)
	}
}

// staySmall suits the runtime to a program that runs on every node, however large, and is nearly always idle.
func staySmall() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
}

func command() *cobra.Command {
	var options agent.Options
	var kubeconfig string
	cmd := &cobra.Command{
		Use:          program + " --node-name=NAME",
		Short:        "Publish what only a node knows about the pods that its kubelet would admit",
		Version:      version.String(program),
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		PreRunE:      func(*cobra.Command, []string) error { return options.Validate() },
		RunE: func(cmd *cobra.Command, _ []string) error {
			// With no path, only the pod's own service account is tried.
			rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}
			config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{}).ClientConfig()
			if clientcmd.IsEmptyConfig(err) {
				return errors.New("outside a pod, --kubeconfig must name a cluster")
			} else if err != nil {
				return fmt.Errorf("--kubeconfig: %w", err)
			}
			config.UserAgent = program + "/" + version.Headroom
			return agent.Run(cmd.Context(), config, options)
		},
	}
	cmd.SetVersionTemplate("{{.Version}}\n")
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "Credentials for the API server and the kubelet. By default, those of the agent's pod.")
	options.AddFlags(cmd.Flags())
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	cmd.Flags().AddGoFlag(logging.Lookup("v"))
	return cmd
}
