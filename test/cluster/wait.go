package cluster

import (
	"context"
	"fmt"
	"time"
)

// Patience bounds every wait for something that should happen. It is long because the machine may be busy.
const Patience = 2 * time.Minute

// Poll calls check until it returns nil. If the context ends or Patience runs out first,
// the error names what was awaited and what check last said.
func Poll(ctx context.Context, what string, check func(context.Context) error) error {
	return poll(ctx, Patience, what, check)
}

func poll(ctx context.Context, limit time.Duration, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	var last error
	for pause := 50 * time.Millisecond; ; pause = min(pause*3/2, 400*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("waiting for %s: %w; last seen: %w", what, context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}
