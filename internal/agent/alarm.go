package agent

import (
	"context"
	"time"
)

// alarm says when to look at the node: soon after it is rung, and every lookInterval anyway.
type alarm struct {
	rung chan struct{}
	tick <-chan time.Time
}

func newAlarm() *alarm {
	return &alarm{rung: make(chan struct{}, 1), tick: time.Tick(lookInterval)}
}

func (a *alarm) ring() {
	select {
	case a.rung <- struct{}{}:
	default:
	}
}

// wait returns false once ctx has ended.
func (a *alarm) wait(ctx context.Context) bool {
	select {
	case <-ctx.Done():
	case <-a.tick:
	case <-a.rung:
		time.Sleep(gatherTime)
		select {
		case <-a.rung:
		default:
		}
	}
	return ctx.Err() == nil
}
