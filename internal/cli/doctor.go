package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/doctor"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
)

func (p *plugin) doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor [NODE]",
		Short: "Check Headroom's own parts, and what it knows of each node",
		Long: `Check which of Headroom's parts are installed and healthy. For each node, show which knowledge
Headroom has of it, how fresh that is, what it is blind to, and how to mend that.

It exits with 1 if it finds a fault. A note is a limit of the install or the cluster, such as
an optional part that is left out. It changes nothing: the guard is tried with a dry run.`,
		Example: `  # The parts and every node
  kubectl headroom doctor

  # The parts and the GPU nodes, a row for each
  kubectl headroom doctor -l accelerator=gpu -o wide`,
		ValidArgsFunction: p.completeNode,
	}
	var name, selector string
	chooseNodes(cmd, &name, &selector)
	cmd.RunE = p.connected(func(cmd *cobra.Command, c *source.Cluster, _ []string) error {
		a := doctor.Examine(cmd.Context(), c, name, selector)
		switch err := show(p, c, a, (*render.Page).Doctor); {
		case err != nil:
			return err
		case a.Verdict == answer.Unhealthy:
			return errNo
		case a.Verdict == answer.HealthUnknown:
			return errors.New("you may not read enough of the cluster to tell whether Headroom is healthy")
		}
		return nil
	})
	return cmd
}
