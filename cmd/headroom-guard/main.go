// Command headroom-guard is the admission webhook that stops quota from stranding an update, and pinned pods from looping.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/guard"
	"headroom.internal/headroom/internal/names"
	"headroom.internal/headroom/internal/version"
)

func main() {
	err := command().ExecuteContext(server.SetupSignalContext())
	klog.Flush()
	if err != nil {
		os.Exit(1)
	}
}

func command() *cobra.Command {
	var options guard.Options
	var kubeconfig string
	cmd := &cobra.Command{
		Use:          names.Guard,
		Short:        "Refuse updates that quota would strand, and keep pinned pods from being rejected in a loop",
		Version:      version.String(names.Guard),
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
			config.UserAgent = names.Guard + "/" + version.Headroom
			return guard.Run(cmd.Context(), config, options)
		},
	}
	cmd.SetVersionTemplate("{{.Version}}\n")
	cmd.Flags().StringVar(&kubeconfig, "kubeconfig", "", "Credentials for the API server. By default, those of the guard's pod.")
	options.AddFlags(cmd.Flags())
	logging := flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(logging)
	cmd.Flags().AddGoFlag(logging.Lookup("v"))
	return cmd
}
