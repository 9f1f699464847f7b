package cli

import (
	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/uninstall"
)

func (p *plugin) uninstallCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Say what still depends on Headroom, and remove Headroom with --yes once nothing does",
		Long: `Say what still depends on Headroom. Once nothing does, remove every part of it with --yes.

No other scheduler takes a pod that names Headroom's. So while there are such Pending pods,
workloads that would make more, or adopted namespaces, this changes nothing, gives the remedy
for each and exits with 1. It never deletes or edits a pod or a workload of yours.`,
		Example: `  # See what depends on Headroom, or what would be removed
  kubectl headroom uninstall

  # Remove it
  kubectl headroom uninstall --yes`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	yes := cmd.Flags().Bool("yes", false, "Remove Headroom if nothing depends on it")
	hook := cmd.Flags().String("helm-hook", "", "Do only the work of the chart's pre-delete or post-delete hook")
	cmd.Flags().Lookup("helm-hook").Hidden = true
	cmd.RunE = p.connected(func(cmd *cobra.Command, c *source.Cluster, _ []string) error {
		var a answer.Uninstall
		if *hook != "" {
			a = uninstall.Hook(cmd.Context(), c, *hook)
		} else {
			a = uninstall.Run(cmd.Context(), c, *yes, p.ErrOut)
		}
		if err := show(p, c, a, (*render.Page).Uninstall); err != nil || len(a.Dependents) == 0 {
			return err
		}
		return errNo
	})
	return cmd
}
