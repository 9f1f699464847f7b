// Command bench measures Headroom on the embedded cluster: its scheduler against the stock one on the same
// backlog or, with -footprint, the memory and CPU of all its programs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
)

type options struct {
	nodes, zones          []int
	workloads             []workload
	residents, pods, runs int
	profiles, chart       string
	footprint             bool
}

func main() {
	log.SetFlags(log.Ltime)
	o := options{nodes: []int{500, 5000}, zones: []int{2, 8}, workloads: workloads[:1]}
	flag.Func("nodes", "The sizes of cluster (default 500,5000).", listOf(&o.nodes, parseNodes))
	flag.Func("zones", "The NUMA zones of a node: 2, 4 or 8 (default 2,8).", listOf(&o.zones, parseZones))
	flag.Func("workloads", "The kinds of backlog: numa, plain or stuck (default numa).", listOf(&o.workloads, parseWorkload))
	flag.IntVar(&o.residents, "residents", 3, "The pods that already run on each node.")
	flag.IntVar(&o.pods, "pods", 600, "The pods in the backlog.")
	flag.IntVar(&o.runs, "runs", 3, "The runs of each scheduler, of which the median is shown.")
	flag.StringVar(&o.profiles, "profiles", "", "A `folder` for profiles of Headroom's scheduler, taken in one more run that is not counted.")
	flag.StringVar(&o.chart, "chart", "", "A `file` for the results as an SVG chart.")
	flag.BoolVar(&o.footprint, "footprint", false, "Measure all of Headroom's programs instead, for the manifests' requests. Only -nodes applies.")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, o options) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.residents < 1 || o.residents > maxResidents:
		return fmt.Errorf("-residents must be from 1 to %d", maxResidents)
	case o.pods < 2 || o.runs < 1:
		return errors.New("-pods must be at least 2, and -runs at least 1")
	}
	if o.footprint {
		for _, nodes := range o.nodes {
			if err := footprint(ctx, nodes); err != nil {
				return err
			}
		}
		return nil
	}

	results, err := compareAll(ctx, o)
	if len(results) > 0 { // what was measured before a failure still stands
		err = errors.Join(err, writeTable(os.Stdout, o, results))
	}
	if err != nil || o.chart == "" {
		return err
	}
	return os.WriteFile(o.chart, draw(results), 0o644)
}

// listOf reads a flag of items that commas or spaces separate.
func listOf[T any](list *[]T, parse func(string) (T, error)) func(string) error {
	return func(text string) error {
		*list = nil
		for field := range strings.FieldsSeq(strings.ReplaceAll(text, ",", " ")) {
			item, err := parse(field)
			if err != nil {
				return err
			}
			*list = append(*list, item)
		}
		if len(*list) == 0 {
			return errors.New("the list is empty")
		}
		return nil
	}
}

func parseNodes(text string) (int, error) {
	nodes, err := strconv.Atoi(text)
	if err != nil || nodes < lopsidedEvery {
		return 0, fmt.Errorf("want a number of at least %d", lopsidedEvery)
	}
	return nodes, nil
}

func parseZones(text string) (int, error) {
	if !slices.Contains([]string{"2", "4", "8"}, text) {
		return 0, errors.New("want 2, 4 or 8")
	}
	return strconv.Atoi(text)
}

func parseWorkload(name string) (workload, error) {
	at := slices.IndexFunc(workloads, func(w workload) bool { return w.name == name })
	if at < 0 {
		return workload{}, errors.New("want numa, plain or stuck")
	}
	return workloads[at], nil
}
