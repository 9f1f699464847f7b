package nodereports

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
)

// outage is an API server with one object, which can be made to fail for longer than a real one could in a test.
type outage struct {
	mu sync.Mutex
	// Zero stands for a refused connection.
	listStatus, watchStatus int
	requests, lists         int
	known                   bool
	cut                     context.CancelFunc
}

func (o *outage) RoundTrip(request *http.Request) (*http.Response, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.requests++
	response := &http.Response{StatusCode: o.listStatus, Body: io.NopCloser(strings.NewReader(
		`{"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": "n"}}]}`))}
	if request.URL.Query().Has("watch") {
		response.StatusCode, response.Body = o.watchStatus, http.NoBody
		if o.watchStatus == http.StatusOK {
			body, events := io.Pipe()
			ctx, cut := context.WithCancel(request.Context())
			context.AfterFunc(ctx, func() { _ = events.Close() })
			response.Body, o.cut = body, cut
		}
	} else if o.listStatus == http.StatusOK {
		o.lists++
	}
	if response.StatusCode == 0 {
		return nil, errors.New("connection refused")
	}
	return response, nil
}

func (o *outage) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func TestAFeedRidesOutFailures(t *testing.T) {
	const ok, forbidden = http.StatusOK, http.StatusForbidden
	for name, c := range map[string]struct {
		list, watch int
		lasts       time.Duration
		wantKept    bool
		wantLists   int
	}{
		"a server that is down":        {0, 0, 10 * time.Minute, true, 1},
		"a server that is starting":    {forbidden, forbidden, 10 * time.Second, true, 1},
		"rights that are taken away":   {forbidden, forbidden, 10 * time.Minute, false, 2},
		"the right to list, not watch": {ok, forbidden, 10 * time.Minute, false, 2},
		"a CRD that is removed":        {http.StatusNotFound, http.StatusNotFound, 10 * time.Minute, false, 2},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				o := &outage{listStatus: ok, watchStatus: ok}
				f := &feed{
					nodes:  sets.New[string](),
					forget: func(string) { o.locked(func() { o.known = false }) },
					record: func(_ context.Context, object []byte, _ time.Time) (string, string) {
						o.locked(func() { o.known = true })
						return identify(object)
					},
				}
				logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true)))
				go f.run(klog.NewContext(t.Context(), logger), &api{client: &http.Client{Transport: o}, server: &url.URL{}}, func() {})
				time.Sleep(time.Minute)

				o.locked(func() { o.listStatus, o.watchStatus, o.requests = c.list, c.watch, 0; o.cut() })
				time.Sleep(c.lasts)
				o.locked(func() {
					if o.known != c.wantKept || o.requests > int(c.lasts/retryPeriod)+1 {
						t.Errorf("after %s: object kept %t, %d requests", c.lasts, o.known, o.requests)
					}
					o.listStatus, o.watchStatus = ok, ok
				})

				time.Sleep(2 * longestPause)
				o.locked(func() {
					if !o.known || o.lists != c.wantLists {
						t.Errorf("afterwards: object known %t, %d lists", o.known, o.lists)
					}
				})
				if log := logger.GetSink().(ktesting.Underlier).GetBuffer().Data(); len(log) != 1 {
					t.Errorf("logged %d lines, want 1: %v", len(log), log)
				}
			})
		})
	}
}
