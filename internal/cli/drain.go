package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/evict"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
)

func (p *plugin) drainCommand() *cobra.Command {
	var selector string
	cmd := &cobra.Command{
		Use:   "drain (NODE... | -l SELECTOR)",
		Short: "Forecast a drain: where each pod would land, which would wait, and what blocks it",
		Long: `Forecast "kubectl drain": where each pod would land, NUMA zones included, which would be left
waiting and why, and which disruption budgets block it. It changes nothing.

Exits 0 if the drain would finish with every evicted pod running on another node, 1 if not,
and 2 on an error or if some of it could not be forecast.`,
		Example: `  # Before maintenance
  kubectl headroom drain worker-1 worker-2

  # Could the cluster do without a whole pool?
  kubectl headroom drain -l pool=old -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if (len(args) > 0) == (strings.TrimSpace(selector) != "") {
				return errors.New("give either the names of nodes or a selector")
			}
			if _, err := labels.Parse(selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			if slices.Contains(nodeNames(args), "") {
				return errors.New("a node's name cannot be empty")
			}
			return nil
		},
		ValidArgsFunction: func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			offers, directive := p.completeNode(cmd, nil, typed)
			return slices.DeleteFunc(offers, func(name string) bool { return slices.Contains(args, name) }), directive
		},
		RunE: p.connected(func(cmd *cobra.Command, c *source.Cluster, args []string) error {
			result := evict.Drain(cmd.Context(), c, nodeNames(args), selector)
			if err := show(p, c, result, (*render.Page).Drain); err != nil {
				return err
			}
			switch result.Verdict {
			case answer.Unsafe:
				return errNo
			case answer.DrainUnknown:
				return errors.New("not all of this drain could be forecast")
			}
			return nil
		}),
	}
	cmd.Flags().StringVarP(&selector, "selector", "l", "", "Drain the nodes with these labels, such as key=value")
	return cmd
}

// nodeNames takes names with or without "node/".
func nodeNames(args []string) (names []string) {
	for _, arg := range args {
		names = append(names, strings.TrimPrefix(arg, "node/"))
	}
	return names
}
