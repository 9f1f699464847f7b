// Package integration tests Headroom's programs against the embedded cluster, with real kubelets as the judge.
// Package harness shows how a test is written.
package integration

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

// shared is the cluster for tests that break nothing but their own nodes. It has both CRDs, Headroom's scheduler,
// and the stock one as default-scheduler. It has no guard, and only the agents and exporters that tests start.
var shared = &harness.Shared{Setup: func(ctx context.Context, c *cluster.Cluster) (err error) {
	if err := c.InstallFactsCRD(ctx); err != nil {
		return err
	}
	if err := c.InstallTopologyCRD(ctx); err != nil {
		return err
	}
	if _, err := c.StartStockScheduler(ctx, cluster.SchedulerOptions{}); err != nil {
		return err
	}
	sharedScheduler, err = c.StartScheduler(ctx, cluster.SchedulerOptions{Args: cluster.LongLease()})
	return err
}}

// sharedScheduler is there for its log and metrics, once a test has joined shared.
var sharedScheduler *cluster.Process

func TestMain(m *testing.M) {
	// The tests mostly wait, so run more at once than there are cores. A -parallel flag overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(min(5*runtime.GOMAXPROCS(0), 16))); err != nil {
		panic(err)
	}
	code := m.Run()
	if err := harness.CloseShared(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}
