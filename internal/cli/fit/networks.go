package fit

import (
	"context"

	"headroom.internal/headroom/internal/cli/source"
)

func (p *plan) addNetworks(context.Context, *source.Cluster) {}
