package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"headroom.internal/headroom/internal/cli/render"
)

var workloadTypes = []string{"cronjob/", "daemonset/", "deployment/", "job/", "pod/", "replicaset/", "statefulset/"}

func (p *plugin) completeFlags(root *cobra.Command) {
	for flag, complete := range map[string]cobra.CompletionFunc{
		"output": cobra.FixedCompletions([]string{string(formatJSON), string(formatYAML), string(formatWide)}, cobra.ShellCompDirectiveNoFileComp),
		"namespace": func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return matching(p.names(cmd.Context(), "namespaces"), "", typed), cobra.ShellCompDirectiveNoFileComp
		},
		"context": func(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			config, _ := p.connection.ToRawKubeConfigLoader().RawConfig() // A broken kubeconfig offers nothing.
			return matching(slices.Sorted(maps.Keys(config.Contexts)), "", typed), cobra.ShellCompDirectiveNoFileComp
		},
	} {
		cobra.CheckErr(root.RegisterFlagCompletionFunc(flag, complete))
	}
}

func (p *plugin) completeNode(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return matching(p.names(cmd.Context(), "nodes"), "", typed), cobra.ShellCompDirectiveNoFileComp
}

// completeObject completes TYPE/NAME and, for a command that takes one, a pod's bare name.
func (p *plugin) completeObject(barePods bool) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		directive := cobra.ShellCompDirectiveNoFileComp
		if len(args) > 0 {
			return nil, directive
		}
		if kind, _, found := strings.Cut(typed, "/"); found {
			return matching(p.names(cmd.Context(), kind), kind+"/", typed), directive
		}
		offers := matching(workloadTypes, "", typed)
		if len(offers) > 0 {
			directive |= cobra.ShellCompDirectiveNoSpace
		}
		if barePods {
			offers = append(offers, matching(p.names(cmd.Context(), "pods"), "", typed)...)
		}
		return offers, directive
	}
}

// names lists the objects of a type. A completion has nowhere to show an error, so it then offers nothing.
func (p *plugin) names(ctx context.Context, resource string) []string {
	c, err := p.connect()
	if err != nil {
		return nil
	}
	return c.Names(ctx, resource)
}

func matching(names []string, prefix, typed string) (offers []string) {
	for _, name := range names {
		if strings.HasPrefix(prefix+name, typed) {
			offers = append(offers, render.Safe(prefix+name))
		}
	}
	return offers
}
