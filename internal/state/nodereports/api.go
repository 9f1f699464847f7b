package nodereports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
)

const (
	// pageSize bounds how many undecoded objects are in memory at once.
	pageSize    = 100
	pageTimeout = time.Minute
	// watchTimeout is how long the server keeps a watch, before jitter.
	watchTimeout = 5 * time.Minute
)

// api lists and watches objects as raw JSON. An informer would fail a whole list for one object
// that does not decode, and would hold all of that list in memory.
type api struct {
	client *http.Client
	server *url.URL
}

// collection is the objects under a path that match a label selector.
type collection struct{ path, selector string }

func newAPI(config *rest.Config) (*api, error) {
	config = rest.CopyConfig(config)
	config.Timeout = 0 // it would cut watches short
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	return &api{client: client, server: server}, nil
}

// list hands over each object with the API server's time, and returns the version to watch from.
func (a *api) list(ctx context.Context, c collection, each func(object []byte, serverTime time.Time)) (string, error) {
	for next := ""; ; {
		page, err := a.page(ctx, c, next)
		if err != nil {
			return "", err
		}
		for _, item := range page.Items {
			each(item, page.served)
		}
		if next = page.Metadata.Continue; next == "" {
			return page.Metadata.ResourceVersion, nil
		}
	}
}

type page struct {
	Metadata metav1.ListMeta   `json:"metadata"`
	Items    []json.RawMessage `json:"items"`
	served   time.Time
}

func (a *api) page(ctx context.Context, c collection, next string) (*page, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	var p page
	err := a.get(ctx, c, url.Values{"limit": {strconv.Itoa(pageSize)}, "continue": {next}}, func(response *http.Response) error {
		var err error
		if p.served, err = http.ParseTime(response.Header.Get("Date")); err != nil {
			p.served = time.Now()
		}
		return json.NewDecoder(response.Body).Decode(&p)
	})
	return &p, err
}

// watch hands over each event after a version, until the server ends the watch.
func (a *api) watch(ctx context.Context, c collection, version string, each func(watch.EventType, []byte)) error {
	timeout := wait.Jitter(watchTimeout, 1)
	ctx, cancel := context.WithTimeout(ctx, timeout+pageTimeout)
	defer cancel()
	query := url.Values{
		"watch": {"true"}, "allowWatchBookmarks": {"true"}, "resourceVersion": {version},
		"timeoutSeconds": {strconv.Itoa(int(timeout.Seconds()))},
	}
	return a.get(ctx, c, query, func(response *http.Response) error {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		for events := json.NewDecoder(response.Body); ; {
			switch err := events.Decode(&event); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case event.Type == watch.Error:
				return statusError(http.StatusInternalServerError, event.Object)
			}
			each(event.Type, event.Object)
		}
	})
}

// mayWatch opens a watch that matches nothing, to learn whether it is allowed.
func (a *api) mayWatch(ctx context.Context, c collection) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	query := url.Values{"watch": {"true"}, "fieldSelector": {"metadata.name=-"}}
	return a.get(ctx, c, query, func(*http.Response) error { return nil })
}

func (a *api) get(ctx context.Context, c collection, query url.Values, read func(*http.Response) error) error {
	query.Set("labelSelector", c.selector)
	address := a.server.JoinPath(c.path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set("Accept", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusOK {
		return read(response)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	if err != nil {
		return err
	}
	return statusError(response.StatusCode, body)
}

// statusError reads a Status. A path that nothing serves is answered in plain text instead.
func statusError(code int, body []byte) error {
	var status metav1.Status
	if json.Unmarshal(body, &status) != nil || status.Code == 0 {
		status = metav1.Status{Code: int32(code), Message: fmt.Sprintf("the API server answered %d %s", code, http.StatusText(code))}
	}
	return &apierrors.StatusError{ErrStatus: status}
}
