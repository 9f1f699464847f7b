package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// A figure is one of the things that a run measures.
type figure struct {
	title, format string
	of            func(sample) float64
}

var (
	cpuPerPod  = figure{"CPU per pod, ms", "%.2f", func(s sample) float64 { return s.millisPerPod }}
	throughput = figure{"Pods per second", "%.0f", func(s sample) float64 { return s.podsPerSecond }}
	peakMemory = figure{"Peak memory, MiB", "%.0f", func(s sample) float64 { return s.peakMiB }}
	figures    = []figure{cpuPerPod, throughput, peakMemory}
)

func (r result) median(s scheduler, f figure) float64 {
	var values []float64
	for _, taken := range r.samples[s] {
		values = append(values, f.of(taken))
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// text gives Headroom's figure with its ratio to stock's.
func (r result) text(s scheduler, f figure) string {
	text := fmt.Sprintf(f.format, r.median(s, f))
	if s == stock {
		return text
	}
	return fmt.Sprintf("%s (%.2f×)", text, r.median(s, f)/r.median(stock, f))
}

func writeTable(out io.Writer, o options, results []result) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nBacklog: %d pods. Running on each node: %d. Runs, of which the median is shown: %d.\n\n", o.pods, o.residents, o.runs)
	fmt.Fprint(table, "Scenario\tScheduler")
	for _, f := range figures {
		fmt.Fprint(table, "\t", f.title)
	}
	for _, r := range results {
		for _, s := range []scheduler{stock, headroom} {
			fmt.Fprintf(table, "\n%s\t%s", r.scenario, s)
			for _, f := range figures {
				fmt.Fprint(table, "\t", r.text(s, f))
			}
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}
