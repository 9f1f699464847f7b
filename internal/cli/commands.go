package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cli-runtime/pkg/resource"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/clean"
	"headroom.internal/headroom/internal/cli/diagnose"
	"headroom.internal/headroom/internal/cli/fit"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/render"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/usage"
)

// connected makes a command's RunE out of a function that needs the cluster.
func (p *plugin) connected(run func(*cobra.Command, *source.Cluster, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := p.connect()
		if err != nil {
			return err
		}
		return run(cmd, c, args)
	}
}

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
			return show(p, c, diagnose.Overview(cmd.Context(), c, *p.connection.Namespace), (*render.Page).Overview)
		}),
	}
}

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
		Args: func(cmd *cobra.Command, args []string) error {
			if _, err := labels.Parse(query.Selector); err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			if len(args) > 0 && query.Selector != "" {
				return errors.New("give a node's name or a selector, not both")
			}
			return cobra.MaximumNArgs(1)(cmd, args)
		},
		ValidArgsFunction: p.completeNode,
		RunE: p.connected(func(cmd *cobra.Command, c *source.Cluster, args []string) error {
			if len(args) > 0 {
				query.Name = strings.TrimPrefix(args[0], "node/")
			}
			return show(p, c, usage.Nodes(cmd.Context(), c, query), (*render.Page).Nodes)
		}),
	}
	cmd.Flags().StringVarP(&query.Selector, "selector", "l", "", "Show only the nodes with these labels, such as key=value")
	cmd.Flags().BoolVar(&query.Zones, "zones", false, "Split by NUMA zone; needs Headroom's agent or a topology exporter")
	cmd.Flags().BoolVar(&query.Pods, "pods", false, "Show who holds what, hidden static pods too")
	return cmd
}

// namespaceScope adds -A to a command, and returns the function that gives the namespace to read.
func namespaceScope(cmd *cobra.Command) func(*source.Cluster) string {
	all := cmd.Flags().BoolP("all-namespaces", "A", false, "Look in every namespace")
	return func(c *source.Cluster) string {
		if *all {
			return ""
		}
		return c.Namespace
	}
}

func (p *plugin) quotaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "quota",
		Aliases: []string{"quotas"},
		Short:   "Show each quota's headroom, what stuck pods hold, and what could not roll out",
		Long: `Show hard, used and headroom for each ResourceQuota, what stuck pods hold of it and when
that is released, and which workloads could not roll out now, even with unchanged resources.`,
		Example: `  # The current namespace
  kubectl headroom quota

  # Every namespace
  kubectl headroom quota -A`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	namespace := namespaceScope(cmd)
	cmd.RunE = p.connected(func(cmd *cobra.Command, c *source.Cluster, _ []string) error {
		return show(p, c, usage.Quotas(cmd.Context(), c, namespace(c)), (*render.Page).Quotas)
	})
	return cmd
}

func (p *plugin) whyCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "why (POD | TYPE/NAME)",
		Short: "Explain why a pod, or anything that owns pods, is not healthy",
		Long: `Give the cause, the evidence and the next step for a pod or anything that owns pods, an
operator's custom resource included. It changes nothing.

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
			subject, err := manifest.Fetch(p.connection, c.Namespace, args)
			if err != nil {
				return err
			}
			why := diagnose.Why(cmd.Context(), c, subject)
			if err := show(p, c, why, (*render.Page).Why); err != nil || why.Healthy {
				return err
			}
			return errNo
		}),
	}
}

func (p *plugin) fitCommand() *cobra.Command {
	var files resource.FilenameOptions
	var replicas int32
	cmd := &cobra.Command{
		Use:   "fit (-f FILE | TYPE/NAME)",
		Short: "Tell how many replicas would fit, where, and whether the update survives quota",
		Long: `Tell, before applying, how many replicas fit, where, what stops the next one, and whether
the update survives quota. It runs the scheduler's own filters and writes nothing.

Workloads are placed in the order given, each beside those before it. Quotas, LimitRanges,
volumes, claims and classes in the files are taken as applied. Other kinds are skipped.

Exits 0 if everything fits, 1 if not, and 2 on an error or if it may not read enough to tell.`,
		Example: `  # Before applying a file, a folder or a chart
  kubectl headroom fit -f web.yaml
  kubectl headroom fit -R -f manifests/
  helm template shop ./chart | kubectl headroom fit -f -

  # Before scaling
  kubectl headroom fit deployment/web --replicas 40`,
		Args: func(_ *cobra.Command, args []string) error {
			if hasFiles := files.RequireFilenameOrKustomize() == nil; hasFiles == (len(args) > 0) {
				return errors.New("give either -f FILE or one TYPE/NAME, such as deployment/web")
			}
			if replicas < 0 {
				return errors.New("--replicas cannot be negative")
			}
			return nil
		},
		ValidArgsFunction: p.completeObject(false),
		RunE: p.connected(func(cmd *cobra.Command, c *source.Cluster, args []string) error {
			bundle, err := manifest.Read(p.connection, files, args)
			if err != nil {
				return err
			}
			if cmd.Flags().Changed("replicas") {
				if err := bundle.Scale(replicas); err != nil {
					return err
				}
			}
			result := fit.Fit(cmd.Context(), c, bundle)
			if err := show(p, c, result, (*render.Page).Fit); err != nil {
				return err
			}
			switch result.Verdict {
			case answer.DoesNotFit:
				return errNo
			case answer.CannotTell:
				return errors.New("you may not read enough of the cluster to tell whether this fits")
			}
			return nil
		}),
	}
	cmd.Flags().StringSliceVarP(&files.Filenames, "filename", "f", nil, "File, folder or URL to read, or - for standard input")
	cmd.Flags().BoolVarP(&files.Recursive, "recursive", "R", false, "Read the folders given with -f recursively")
	cmd.Flags().StringVarP(&files.Kustomize, "kustomize", "k", "", "Kustomization folder to read")
	cmd.Flags().Int32Var(&replicas, "replicas", 0, "Try this many replicas of the one workload given")
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	cobra.CheckErr(cmd.MarkFlagDirname("kustomize"))
	return cmd
}

func (p *plugin) cleanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "clean",
		Short: "List the Failed pods that kubelets rejected, and delete them with --yes",
		Long: `List the Failed pods that kubelets rejected, by owner and reason. With --yes, delete them.

Pods are deleted by UID, so a new pod of the same name is safe. No other pod is touched: not
one that ran and failed, not one that was evicted, and not one that a live Job still counts.`,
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
