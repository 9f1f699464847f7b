// Package bynamespace has metrics whose first label is a namespace, so that an alert can go to the team that it
// concerns. Tenants decide how many namespaces there are, so each metric serves a bounded number of series. Past the
// bound the newest series keep their namespace, and the rest is summed under Other.
package bynamespace

import (
	"slices"

	"k8s.io/component-base/metrics"
)

const (
	// MostSeries is how many series of one metric name a namespace.
	MostSeries = 500
	// Other stands for the namespaces that are past the bound. No namespace can have this name.
	Other = "_other"
	// mostLabels includes the namespace.
	mostLabels = 5
)

// key is the label values of a series, the namespace first.
type key [mostLabels]string

func keyOf(namespace string, values []string) key {
	k := key{namespace}
	copy(k[1:], values)
	return k
}

func (k key) in(namespace string) key {
	k[0] = namespace
	return k
}

// underOther keeps the other labels only if they are known, since a tenant may be able to invent values for them.
func (k key) underOther(known map[key]float64) key {
	if _, found := known[k.in("")]; found {
		return k.in(Other)
	}
	return key(slices.Repeat([]string{Other}, mostLabels))
}

// family is what counters and gauges have in common.
type family struct {
	metrics.BaseStableCollector
	desc   *metrics.Desc
	kind   metrics.ValueType
	labels int
}

func newFamily(kind metrics.ValueType, name, help string, labels []string) family {
	return family{desc: metrics.NewDesc(name, help, labels, nil, metrics.ALPHA, ""), kind: kind, labels: len(labels)}
}

// DescribeWithStability implements metrics.StableCollector.
func (f *family) DescribeWithStability(descs chan<- *metrics.Desc) { descs <- f.desc }

func (f *family) serve(out chan<- metrics.Metric, values map[key]float64) {
	for k, value := range values {
		out <- metrics.NewLazyConstMetric(f.desc, f.kind, value, k[:f.labels]...)
	}
}
