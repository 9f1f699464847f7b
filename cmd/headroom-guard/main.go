// Command headroom-guard is the admission webhook that stops quota from stranding an update, and pinned pods from looping.
package main

import (
	"context"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/base/daemon"
	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard"
)

func main() {
	// The guard keeps every pod and makes little garbage, so collecting sooner saves much memory for little CPU.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(40)
	}
	cmd := &cobra.Command{
		Use:   names.Guard,
		Short: "Refuse updates that quota would strand, and keep pinned pods from being rejected in a loop",
	}
	var options guard.Options
	os.Exit(daemon.Main(cmd, &options, func(ctx context.Context, config *rest.Config) error { return guard.Run(ctx, config, options) }))
}
