// Command packing replays a trace of GPU pods through upstream's scheduler and Headroom's plugins, and compares
// ZonePacking with the stock scores. Headroom's NUMA model stands in for the kubelets.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"text/tabwriter"

	"headroom.internal/headroom/test/chart"
)

func main() {
	log.SetFlags(0)
	dir := flag.String("trace", "", "also replay the trace in this folder, which has nodes.csv and pods.csv in the format of Alibaba's openb")
	seeds := flag.Int("seeds", 50, "how often each generated trace is drawn and replayed")
	orders := flag.Int("orders", 3, "in how many orders the given trace is replayed")
	file := flag.String("chart", "", "draw the results into this SVG file")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, *dir, *seeds, *orders, *file)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, dir string, seeds, orders int, file string) error {
	if seeds < 0 || orders < 1 || seeds == 0 && dir == "" || flag.NArg() > 0 {
		return errors.New("-seeds and -orders must be positive, though -seeds may be 0 beside -trace, and there are no arguments")
	}
	var traces []trace
	if seeds > 0 {
		for _, load := range []float64{0.75, 0.85} {
			traces = append(traces, generated("single-numa-node", load, seeds), generated("best-effort", load, seeds))
		}
	}
	if dir != "" {
		given, err := readTrace(dir, orders)
		if err != nil {
			return err
		}
		traces = append(traces, given)
	}
	results := make([][]result, len(traces))
	for i, t := range traces {
		for _, s := range scorings {
			log.Printf("Replaying %s with %s...", t.name, s.Name)
			r, err := replay(ctx, t, s)
			if err != nil {
				return err
			}
			results[i] = append(results[i], r)
		}
	}
	if err := writeTable(os.Stdout, traces, results); err != nil || file == "" {
		return err
	}
	return os.WriteFile(file, draw(traces, results), 0o644)
}

func writeTable(w io.Writer, traces []trace, results [][]result) error {
	table := tabwriter.NewWriter(w, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "TRACE\tSCORE\tLARGE PODS\tSERVED\tGPUS IN USE AT THE END")
	for i, t := range traces {
		for j, r := range results[i] {
			fmt.Fprintf(table, "%s\t%s\t%d\t%.2f%%\t%.2f%%\n", t.name, scorings[j].Name, r.large, r.servedPercent(), r.usedPercent())
		}
	}
	return table.Flush()
}

func draw(traces []trace, results [][]result) []byte {
	c := chart.Chart{
		Title: "How many large pods each score serves", Panels: []string{"Large pods served"},
		Bar: func(_, row, series int) (float64, string) {
			served := results[row][series].servedPercent()
			return served, fmt.Sprintf("%.1f%%", served)
		},
	}
	for _, s := range scorings {
		c.Series = append(c.Series, s.Series)
	}
	for _, t := range traces {
		c.Rows = append(c.Rows, t.name)
	}
	return c.SVG()
}
