package source

import (
	"context"
	"net/http"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

// Metadata lists and deletes objects of any kind without fetching their content.
func (c *Cluster) Metadata() metadata.Interface { return c.metadata }

// Dynamic reads whole objects of any kind.
func (c *Cluster) Dynamic() (dynamic.Interface, error) { return dynamic.NewForConfig(c.config) }

// ServerTime is the time by the API server's clock, which is the one that Leases are judged by.
func (c *Cluster) ServerTime(ctx context.Context) (time.Time, error) {
	client, err := rest.HTTPClientFor(c.config)
	if err != nil {
		return time.Time{}, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, c.Discovery().RESTClient().Get().AbsPath("/api").URL().String(), nil)
	if err != nil {
		return time.Time{}, err
	}
	response, err := client.Do(request)
	if err != nil {
		return time.Time{}, err
	}
	defer response.Body.Close()
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		return date, nil
	}
	return c.Now, nil
}
