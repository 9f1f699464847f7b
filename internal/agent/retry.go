package agent

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	firstRetryDelay = 250 * time.Millisecond
	maxRetryDelay   = 20 * time.Second
)

// retry spaces out failing writes, so that thousands of agents do not bury an API server that is in trouble.
type retry struct {
	err   error
	delay time.Duration
	next  time.Time
}

// do calls write, or repeats its last error if it is too soon to try again.
func (r *retry) do(ctx context.Context, write func(context.Context) error) error {
	if time.Now().Before(r.next) {
		return r.err
	}
	// A write is seen through at shutdown, or the agent would not know of a Lease that it has to release.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	if r.err = write(ctx); r.err == nil {
		r.delay = 0
		return nil
	}
	failures.WithLabelValues("write").Inc()
	r.delay = min(max(2*r.delay, firstRetryDelay), maxRetryDelay)
	r.next = time.Now().Add(wait.Jitter(r.delay, 0.5))
	return r.err
}
