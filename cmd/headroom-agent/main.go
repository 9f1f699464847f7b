// Command headroom-agent publishes what only a node knows about admission, as that node's NodeFacts.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/agent"
	"headroom.internal/headroom/internal/base/daemon"
)

func main() {
	staySmall()
	cmd := &cobra.Command{
		Use:   "headroom-agent --node-name=NAME",
		Short: "Publish what only a node knows about the pods that its kubelet would admit",
	}
	cmd.CompletionOptions.DisableDefaultCmd = true
	cmd.AddCommand(relayCommand())
	var options agent.Options
	os.Exit(daemon.Main(cmd, &options, func(ctx context.Context, config *rest.Config) error { return agent.Run(ctx, config, options) }))
}

func relayCommand() *cobra.Command {
	var options agent.RelayOptions
	cmd := &cobra.Command{
		Use:          "relay --socket=PATH",
		Short:        "Pass the kubelet's checkpoints and sockets, and nothing else of its directory, to an agent",
		Args:         cobra.NoArgs,
		SilenceUsage: true,
		RunE:         func(cmd *cobra.Command, _ []string) error { return agent.RunRelay(cmd.Context(), options) },
	}
	options.AddFlags(cmd.Flags())
	return cmd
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
