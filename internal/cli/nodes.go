package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/usage"
)

func (p *plugin) nodesCommand() *cobra.Command {
	var query usage.NodesQuery
	cmd := &cobra.Command{
		Use:     "nodes [NAME]",
		Aliases: []string{"node", "no"},
		Short:   "Show allocatable, requested and free for every resource of each node",
		Long: `Show allocatable, requested and free for every resource of each node, hugepages and
devices included.

A node's allocatable never falls when a pod arrives. What is free is allocatable minus the
requests of the pods on the node, and that is what schedulers and kubelets go by.`,
		Example: `  # Every node
  kubectl headroom nodes

  # Who holds what on one node
  kubectl headroom nodes worker-1 --pods

  # The NUMA zones of the GPU nodes
  kubectl headroom nodes -l accelerator=gpu --zones`,
		ValidArgsFunction: p.completeNode,
		RunE: p.connected(func(cmd *cobra.Command, c *source.Cluster, _ []string) error {
			return show(p, c, usage.Nodes(cmd.Context(), c, query), (*render.Page).Nodes)
		}),
	}
	chooseNodes(cmd, &query.Name, &query.Selector)
	cmd.Flags().BoolVar(&query.Zones, "zones", false, "Split by NUMA zone; needs Headroom's agent or a topology exporter")
	cmd.Flags().BoolVar(&query.Pods, "pods", false, "Show who holds what and in which NUMA zone, hidden static pods too")
	return cmd
}

// chooseNodes lets a command take a node's name or a label selector.
func chooseNodes(cmd *cobra.Command, name, selector *string) {
	cmd.Flags().StringVarP(selector, "selector", "l", "", "Show only the nodes with these labels, such as key=value")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if _, err := labels.Parse(*selector); err != nil {
			return fmt.Errorf("--selector: %w", err)
		}
		if len(args) > 0 {
			if *name = strings.TrimPrefix(args[0], "node/"); *selector != "" {
				return errors.New("give a node's name or a selector, not both")
			}
		}
		return cobra.MaximumNArgs(1)(cmd, args)
	}
}
