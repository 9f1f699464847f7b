package nodereports

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
)

// outage is an API server with one Lease, which can be made to fail for longer than a real one could in a test.
// Its clock is a day behind, and it cannot stream a list.
type outage struct {
	mu sync.Mutex
	// Zero stands for a refused connection.
	listStatus, watchStatus int
	requests, lists         int
	// left is the life of the Lease as last recorded.
	left time.Duration
	cut  context.CancelFunc
}

func (o *outage) RoundTrip(request *http.Request) (*http.Response, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.requests++
	now, query := time.Now().Add(-24*time.Hour).UTC(), request.URL.Query()
	response := &http.Response{StatusCode: o.listStatus, Body: http.NoBody, Header: http.Header{
		"Content-Type": {"application/json"}, "Date": {now.Format(http.TimeFormat)},
	}}
	if query.Has("watch") {
		response.StatusCode = o.watchStatus
	}
	switch {
	case response.StatusCode == 0:
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	case response.StatusCode != http.StatusOK:
	case query.Has("sendInitialEvents"):
		response.StatusCode = http.StatusUnprocessableEntity
	case query.Has("watch"):
		body, events := io.Pipe()
		ctx, cut := context.WithCancel(request.Context())
		context.AfterFunc(ctx, func() { _ = events.Close() })
		response.Body, o.cut = body, cut
	default:
		o.lists++
		response.Body = io.NopCloser(strings.NewReader(fmt.Sprintf(`{
			"apiVersion": "coordination.k8s.io/v1", "kind": "LeaseList", "metadata": {"resourceVersion": "1"}, "items": [
			{"metadata": {"name": "n", "managedFields": [{"time": %q}]}, "spec": {"leaseDurationSeconds": 180}}]}`,
			now.Add(-time.Minute).Format(time.RFC3339))))
	}
	return response, nil
}

func (o *outage) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func (o *outage) follow(t *testing.T, logger klog.Logger) {
	t.Helper()
	c, err := connect(&rest.Config{Host: "http://api.invalid", Transport: o})
	if err != nil {
		t.Fatal(err)
	}
	f, err := newFeed(c, agentLeases, func(_ klog.Logger, _ string, l lease, listedAt time.Time) {
		o.locked(func() { o.left = l.left(listedAt) })
	})
	if err != nil {
		t.Fatal(err)
	}
	go f.run(klog.NewContext(t.Context(), logger), func() {})
}

func TestAListedLeaseIsAgedByTheServersClock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o := &outage{listStatus: http.StatusOK, watchStatus: http.StatusOK}
		o.follow(t, ktesting.NewLogger(t, ktesting.NewConfig()))
		synctest.Wait()
		if o.left != 2*time.Minute {
			t.Errorf("a Lease of three minutes that was written a minute ago has %s left", o.left)
		}
	})
}

func TestAFeedRidesOutFailures(t *testing.T) {
	const ok, forbidden = http.StatusOK, http.StatusForbidden
	for name, c := range map[string]struct {
		list, watch         int
		lasts               time.Duration
		wantKept            bool
		wantLists, wantLogs int
	}{
		"a server that is down":        {0, 0, 10 * time.Minute, true, 1, 0},
		"a server that fails":          {http.StatusBadGateway, http.StatusBadGateway, 10 * time.Minute, true, 2, 1},
		"a server that is starting":    {forbidden, forbidden, 10 * time.Second, true, 2, 1},
		"rights that are taken away":   {forbidden, forbidden, 10 * time.Minute, false, 2, 1},
		"the right to list, not watch": {ok, forbidden, 10 * time.Minute, false, 2, 1},
		"a CRD that is removed":        {http.StatusNotFound, http.StatusNotFound, 10 * time.Minute, false, 2, 1},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := &outage{listStatus: ok, watchStatus: ok}
				logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
				o.follow(t, logger)
				time.Sleep(time.Minute)

				o.locked(func() { o.listStatus, o.watchStatus, o.requests = c.list, c.watch, 0; o.cut() })
				time.Sleep(c.lasts)
				o.locked(func() {
					if kept := o.left > 0; kept != c.wantKept || o.requests > int(c.lasts/retryPeriod)+1 {
						t.Errorf("after %s: object kept %t, %d requests", c.lasts, kept, o.requests)
					}
					o.listStatus, o.watchStatus = ok, ok
				})

				time.Sleep(2 * backoff.Cap)
				o.locked(func() {
					if o.left <= 0 || o.lists != c.wantLists {
						t.Errorf("afterwards: %s left of the Lease, %d lists", o.left, o.lists)
					}
				})
				if log := logger.GetSink().(ktesting.Underlier).GetBuffer().Data(); len(log) != c.wantLogs {
					t.Errorf("logged %d lines, want %d: %v", len(log), c.wantLogs, log)
				}
			})
		})
	}
}
