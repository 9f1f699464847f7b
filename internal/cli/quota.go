package cli

import (
	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/usage"
)

func (p *plugin) quotaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "quota",
		Aliases: []string{"quotas"},
		Short:   "Show each quota's headroom, what stuck pods hold, and what could not roll out",
		Long: `Show hard, used and headroom for each ResourceQuota, what stuck pods hold of it and when
that is released, and which workloads could not roll out now, even with unchanged resources.

With -A, also set the requests that all quotas together promise beside what the nodes have.`,
		Example: `  # The current namespace
  kubectl headroom quota

  # Every namespace
  kubectl headroom quota -A`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := namespaceScope(cmd)
	cmd.RunE = p.connected(func(cmd *cobra.Command, c *source.Cluster, _ []string) error {
		result := usage.Quotas(cmd.Context(), c, namespace(c))
		if result.Namespace == "" {
			usage.AddPromises(cmd.Context(), c, &result)
		}
		return show(p, c, result, (*render.Page).Quotas)
	})
	return cmd
}
