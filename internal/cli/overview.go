package cli

import (
	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/diagnose"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
)

func (p *plugin) overviewCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kubectl-headroom",
		Short: "Show what is really free, and why something is stuck",
		Long: `Show what is really free, and why something is stuck. It works on any cluster, with or
without the rest of Headroom.

With no command it gives the cluster at a glance: totals, then what needs attention in
every namespace, or in the one given with -n.`,
		Example: `  # The cluster at a glance
  kubectl headroom

  # Why is this Deployment not running?
  kubectl headroom why deployment/web`,
		RunE: p.connected(func(cmd *cobra.Command, c *source.Cluster, _ []string) error {
			catalog, err := defaultKinds()
			if err != nil {
				return err
			}
			return show(p, c, diagnose.Overview(cmd.Context(), c, catalog, *p.connection.Namespace), (*render.Page).Overview)
		}),
	}
}
