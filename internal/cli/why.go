package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/diagnose"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/kinds"
)

func (p *plugin) whyCommand() *cobra.Command {
	var readKinds func() (*kinds.Catalog, error)
	cmd := &cobra.Command{
		Use:   "why (POD | TYPE/NAME)",
		Short: "Explain why a pod, or anything that owns pods, is not healthy",
		Long: `Give the cause, the evidence and the next step for a pod or anything that owns pods, an
operator's custom resource included. It changes nothing.

Of pods that look meant to be pinned, it also gives each container's exclusive CPUs and NUMA
zone, or what keeps it from having them. A pod that is not pinned still counts as healthy.

Exits 0 if healthy, 1 if not, and 2 on an error.`,
		Example: `  # A pod
  kubectl headroom why web-6d5f7c9b8-x2k4q

  # A workload, even one that has no pod at all
  kubectl headroom why statefulset/db -n shop

  # An operator's custom resource, for a script
  kubectl headroom why kafka/events -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name a pod or a TYPE/NAME; 'kubectl headroom' lists what needs attention")
			}
			return nil
		},
		ValidArgsFunction: p.completeObject(true),
		RunE: p.connected(func(cmd *cobra.Command, c *source.Cluster, args []string) error {
			if len(args) == 1 && !strings.Contains(args[0], "/") {
				args = []string{"pods", args[0]}
			}
			catalog, err := readKinds()
			if err != nil {
				return err
			}
			subject, err := manifest.Fetch(p.connection, c.Namespace, args)
			if err != nil {
				return err
			}
			why := diagnose.Why(cmd.Context(), c, catalog, subject)
			if err := show(p, c, why, (*render.Page).Why); err != nil || why.Healthy {
				return err
			}
			return errNo
		}),
	}
	readKinds = kindsFlag(cmd)
	return cmd
}
