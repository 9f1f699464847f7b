// Command headroom-guard is the admission webhook that stops quota from stranding an update, and pinned pods from looping.
package main

import (
	"context"
	"os"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"headroom.internal/headroom/internal/base/daemon"
	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard"
)

func main() {
	cmd := &cobra.Command{
		Use:   names.Guard,
		Short: "Refuse updates that quota would strand, and keep pinned pods from being rejected in a loop",
	}
	var options guard.Options
	os.Exit(daemon.Main(cmd, &options, func(ctx context.Context, config *rest.Config) error { return guard.Run(ctx, config, options) }))
}
