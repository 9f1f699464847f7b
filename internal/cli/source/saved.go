package source

import (
	"context"
	"errors"
	"slices"

	"headroom.internal/headroom/internal/cli/withhold"
	"headroom.internal/headroom/internal/state/preview"
)

// Saved is what is particular to a cluster that is read from a snapshot.
type Saved struct {
	Path string
	// Salt seals a template so that it can be compared with the snapshot's.
	Salt withhold.Salt
	// GuardAnswers is by namespace.
	GuardAnswers map[string]bool
}

// flagsFor are the flags that keep a suggested command to this cluster. One that only reads stays with the snapshot.
func (c *Cluster) flagsFor(args []string) []string {
	if c.Saved != nil && len(args) > 0 && args[0] == "headroom" && !slices.Contains(args, "--yes") {
		return []string{"--snapshot=" + c.Saved.Path}
	}
	return c.Flags
}

// GuardAnswers tells whether the API server reaches the guard, or did when the snapshot was taken. An error tells nothing.
func (c *Cluster) GuardAnswers(ctx context.Context, namespace string) (bool, error) {
	if c.Saved == nil {
		return preview.GuardAnswers(ctx, c.Interface, namespace)
	}
	if answers, tried := c.Saved.GuardAnswers[namespace]; tried {
		return answers, nil
	}
	return false, errors.New("the guard was not tried in that namespace")
}
