package cluster

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/prometheus/common/model"
	"k8s.io/component-base/metrics/testutil"
)

// Get fetches a path under the process's URL, as the cluster's administrator. Any status but 200 is an error.
func (p *Process) Get(ctx context.Context, path string) (string, error) {
	if p.URL == "" {
		return "", fmt.Errorf("%s was started with no port for health checks and metrics", p.Name)
	}
	return p.cluster.get(ctx, p.URL+path)
}

func (c *Cluster) get(ctx context.Context, url string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return "", err
	}
	response, err := c.prober.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s: %s: %s", url, response.Status, body)
	}
	return string(body), err
}

// answers is a readiness check that a URL gives 200.
func (c *Cluster) answers(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		_, err := c.get(ctx, url)
		return err
	}
}

// Metrics are the samples of one scrape, by name.
type Metrics map[string]model.Samples

// Labels select samples.
type Labels map[string]string

// Metrics scrapes the process.
func (p *Process) Metrics(ctx context.Context) (Metrics, error) {
	text, err := p.Get(ctx, "/metrics")
	if err != nil {
		return nil, err
	}
	metrics := testutil.NewMetrics()
	err = testutil.ParseMetrics(text, &metrics)
	return Metrics(metrics), err
}

// Sum adds up the samples of a metric that have all the given labels.
func (m Metrics) Sum(name string, labels Labels) (sum float64) {
samples:
	for _, sample := range m[name] {
		for label, value := range labels {
			if string(sample.Metric[model.LabelName(label)]) != value {
				continue samples
			}
		}
		sum += float64(sample.Value)
	}
	return sum
}
