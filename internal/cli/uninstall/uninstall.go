package uninstall

import (
	"context"
	"fmt"
	"io"
	"slices"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
)

const kind = "Uninstall"

// Run removes Headroom if remove is set and nothing depends on it. It tells progress what it waits for.
// A failure is left in the cluster's Err.
func Run(ctx context.Context, c *source.Cluster, remove bool, progress io.Writer) answer.Uninstall {
	a := answer.Uninstall{DryRun: !remove, Dependents: dependents(ctx, c)}
	parts := findParts(ctx, c)
	a.Parts, a.AgentLeases, a.Steps = refs(parts), countAgentLeases(ctx, c), helmSteps(parts)
	if a.Header = header(c); c.Err() != nil || !remove || len(a.Dependents) > 0 {
		return a
	}

	r := remover{Cluster: c, progress: progress}
	if err := r.rehearse(ctx, parts, a.AgentLeases); err != nil {
		c.Fail(fmt.Errorf("nothing was changed: %w", err))
		return a
	}
	// The guard gives pods to the scheduler until its webhooks have gone, so look once more after that.
	webhooks := slices.DeleteFunc(slices.Clone(parts), func(p part) bool { return p.stage != stageWebhooks })
	err := r.remove(ctx, webhooks)
	if a.Removed = len(webhooks); err == nil {
		a.Dependents = dependents(ctx, c)
		if a.Header = header(c); c.Err() != nil || len(a.Dependents) > 0 {
			return a
		}
		err = r.removeRest(ctx, parts[len(webhooks):])
	}
	if err != nil {
		c.Fail(fmt.Errorf("the uninstall is unfinished, and can be run again: %w", err))
	}
	a.Removed, a.Steps = len(parts), append(a.Steps, r.stuck...)
	return a
}

// Hook does the work of one of the chart's hooks. Helm itself removes the objects in between.
// Neither harms a running install, because "helm template | kubectl apply" runs both as ordinary Jobs.
func Hook(ctx context.Context, c *source.Cluster, hook string) answer.Uninstall {
	var a answer.Uninstall
	switch hook {
	case "pre-delete":
		a.DryRun, a.Dependents = true, dependents(ctx, c)
	case "post-delete":
		a = removeLeftovers(ctx, c)
	default:
		c.Fail(fmt.Errorf("--helm-hook must be pre-delete or post-delete, not %q", hook))
	}
	a.Header = header(c)
	return a
}

func helmSteps(parts []part) []answer.Step {
	for _, p := range parts {
		if release := p.Annotations["meta.helm.sh/release-name"]; release != "" {
			return []answer.Step{{
				Text:    "Helm keeps its own record of the release " + release + ". If that holds only Headroom, remove it too.",
				Command: words.Command("helm", "uninstall", release, "--no-hooks", "-n", p.Annotations["meta.helm.sh/release-namespace"]),
			}}
		}
	}
	return nil
}

func header(c *source.Cluster) answer.Header {
	failIfPartial(c)
	return c.Header(kind)
}

// failIfPartial voids a partial answer, since what could not be read might depend on Headroom.
func failIfPartial(c *source.Cluster) {
	var resources []string
	for _, gap := range c.Header(kind).Missing {
		resources = append(resources, gap.Resource)
	}
	if len(resources) > 0 {
		c.Fail(fmt.Errorf("cannot tell whether an uninstall is safe, because you may not read %s", words.AFew(resources)))
	}
}
