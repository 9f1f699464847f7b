package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/snapshot"
	"headroom.internal/headroom/internal/cli/source"
)

func (p *plugin) snapshotCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "snapshot FILE",
		Short: "Save what the other commands read, so that they can run with no access to the cluster",
		Long: `Save what the other commands read to a file. With --snapshot FILE, every command that only
reads then answers from it, as of the time when it was taken, with no kubeconfig or network.

It keeps a fixed list of fields: names, labels, images, sizes, placement and state. It holds
no Secret's or ConfigMap's content, no environment, command, argument or probe, and no message
that a container, a webhook, a driver or an operator wrote.

A salted 16-bit digest of what each pod template loses lets "fit" tell whether that has changed.
Without it, every unchanged workload would count as a rollout. The price: one such change in
65,536 is missed, and a reader who knows the rest of a template can test guesses at a weak
password in its environment or arguments. Values that come from Secrets are never at risk.

Only you may read the file. It replaces an earlier snapshot and nothing else, and holds at most
512 MiB. What you may not read is left out, and answers from it then say that they are partial.`,
		Example: `  # Where there is access
  kubectl headroom snapshot prod.json

  # In CI, where there is none
  helm template shop ./chart | kubectl headroom fit --snapshot prod.json -n shop -f -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" || args[0] == "-" {
				return errors.New("name the one file to save to")
			}
			return snapshot.CheckTarget(args[0])
		},
	}
	readKinds := kindsFlag(cmd)
	cmd.RunE = p.connected(func(cmd *cobra.Command, c *source.Cluster, args []string) error {
		catalog, err := readKinds()
		if err != nil {
			return err
		}
		file, err := snapshot.Take(cmd.Context(), c, catalog)
		if err != nil {
			return err
		}
		kubeconfig, _ := p.connection.ToRawKubeConfigLoader().RawConfig() // Within a cluster there is none.
		file.Context = cmp.Or(*p.connection.Context, kubeconfig.CurrentContext)
		if err := file.Write(args[0]); err != nil {
			return err
		}
		result := answer.Snapshot{Header: c.Header("Snapshot"), File: args[0], TakenAt: file.TakenAt}
		for _, r := range file.Resources {
			result.Objects += len(r.Items)
		}
		return show(p, c, result, (*render.Page).Snapshot)
	})
	return cmd
}
