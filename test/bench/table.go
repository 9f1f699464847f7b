package main

import (
	"fmt"
	"io"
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

// text gives a figure with its ratio to stock's.
func (r result) text(s scheduler, f figure) string {
	text := fmt.Sprintf(f.format, f.of(r.samples[s]))
	if s == stock {
		return text
	}
	return fmt.Sprintf("%s (%.2f×)", text, f.of(r.samples[s])/f.of(r.samples[stock]))
}

func writeTable(out io.Writer, o options, results []result) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "\nIn each of %d rounds, %d pods go and as many come.\n\n", o.rounds, o.pods)
	fmt.Fprint(table, "Scenario\tScheduler")
	for _, f := range figures {
		fmt.Fprint(table, "\t", f.title)
	}
	for _, r := range results {
		for _, s := range o.schedulers() {
			fmt.Fprintf(table, "\n%s\t%s", r.scenario, s)
			for _, f := range figures {
				fmt.Fprint(table, "\t", r.text(s, f))
			}
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}
