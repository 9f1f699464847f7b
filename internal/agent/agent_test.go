package agent

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
)

func TestFlags(t *testing.T) {
	for args, wantErr := range map[string]string{
		"--node-name=n1":                           "",
		"--host-root=/host":                        "--node-name is required",
		"--node-name=$(NODE_NAME)":                 `--node-name "$(NODE_NAME)"`,
		"--node-name=n1 --host-root=":              "must not be empty",
		"--node-name=n1 --lease-renew-interval=0s": "--lease-renew-interval",
		"--node-name=n1 --kubelet-settings=file":   "--kubelet-settings",
		"--node-name=n1 --grace-period=-1s":        "--grace-period",
	} {
		var options Options
		flags := pflag.NewFlagSet("", pflag.ContinueOnError)
		options.AddFlags(flags)
		err := errors.Join(flags.Parse(strings.Fields(args)), options.Validate())
		if (err == nil) != (wantErr == "") || err != nil && !strings.Contains(err.Error(), wantErr) {
			t.Errorf("%s: got error %v, want %q", args, err, wantErr)
		}
	}
}

func TestFailingWritesAreSpacedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r retry
		calls, failure := 0, errors.New("unavailable")
		write := func(context.Context) error { calls++; return failure }
		for range 600 {
			if err := r.do(t.Context(), write); !errors.Is(err, failure) {
				t.Fatalf("got error %v", err)
			}
			time.Sleep(time.Second)
		}
		if calls < 20 || calls > 40 {
			t.Errorf("%d attempts in ten minutes, want one in 20 to 30 seconds", calls)
		}
		time.Sleep(2 * maxRetryDelay)
		calls, failure = 0, nil
		if err := errors.Join(r.do(t.Context(), write), r.do(t.Context(), write)); err != nil || calls != 2 {
			t.Errorf("after recovery: %d of 2 calls made, error %v", calls, err)
		}
	})
}

func TestAgentThatCannotVouchStillFinishesStarting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		blind, sighted := newHealth(), newHealth()
		sighted.setVouching(true)
		sighted.setVouching(false)
		if blind.beat(); blind.started.Load() || !sighted.started.Load() {
			t.Error("at first, only an agent that has vouched should count as started")
		}
		time.Sleep(startupTime)
		if blind.beat(); !blind.started.Load() {
			t.Error("an agent that cannot vouch would stall a rolling update")
		}
	})
}
