package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/clean"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
)

func (p *plugin) cleanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "List the Failed pods that kubelets rejected, and delete them with --yes",
		Long: `List the Failed pods that kubelets rejected, by owner and reason. With --yes, delete them.

Pods are deleted by UID, so a new pod of the same name is safe. No other pod is touched: not
one that ran and failed, not one that ran until its kubelet restarted and rejected it, not
one that was evicted, and not one that a live Job still counts.`,
		Example: `  # See what would be deleted
  kubectl headroom clean -A

  # Delete them
  kubectl headroom clean -A --yes`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := namespaceScope(cmd)
	yes := cmd.Flags().Bool("yes", false, "Delete the pods")
	cmd.RunE = p.connected(func(cmd *cobra.Command, c *source.Cluster, _ []string) error {
		plan := clean.Find(cmd.Context(), c, namespace(c))
		var failure error
		if *yes && c.Err() == nil {
			failure = plan.Delete(cmd.Context(), c, render.Progress(p.ErrOut))
		}
		return errors.Join(show(p, c, plan.Clean, (*render.Page).Clean), failure)
	})
	return cmd
}
