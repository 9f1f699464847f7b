package diagnose

import (
	"context"

	"headroom.internal/headroom/internal/cli/answer"
)

func (q *inquiry) pinning(context.Context) []answer.Pinning { return nil }
