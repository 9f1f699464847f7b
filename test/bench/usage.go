package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"headroom.internal/headroom/test/cluster"
)

// usage is what a process has used so far. The CPU is in seconds.
type usage struct {
	procfs.ProcStatus
	cpu float64
}

func usageOf(p *cluster.Process) (usage, error) {
	process, err := procfs.NewProc(p.PID())
	if err != nil {
		return usage{}, fmt.Errorf("%s has ended: %w\n%s", p.Name, err, p.LogTail(10))
	}
	stat, statErr := process.Stat()
	status, statusErr := process.NewStatus()
	return usage{status, stat.CPUTime()}, errors.Join(statErr, statusErr)
}

// usageAtRest waits until the process has next to nothing left to do.
func usageAtRest(ctx context.Context, p *cluster.Process) (now usage, err error) {
	const window, restingCores = 300 * time.Millisecond, 0.05
	err = cluster.Poll(ctx, p.Name+" to rest", func(context.Context) error {
		before, err := usageOf(p)
		if err != nil {
			return err
		}
		time.Sleep(window)
		if now, err = usageOf(p); err != nil {
			return err
		}
		if used := (now.cpu - before.cpu) / window.Seconds(); used > restingCores {
			return fmt.Errorf("it uses %.2f cores", used)
		}
		return nil
	})
	return now, err
}
