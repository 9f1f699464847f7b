// Command bench measures Headroom's scheduler beside the stock one. The schedulers are the shipped programs, each on a
// stand-in API server with the same cluster. With -footprint it measures the memory of the scheduler and the guard
// instead, and with -turnover how soon a waiting pod follows one that has ended, on real kubelets.
package main

import (
	"cmp"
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
	nodes, zones                 []int
	workloads                    []workload
	residents, pods, rounds      int
	profiles, chart              string
	control, footprint, turnover bool
}

func (o options) schedulers() []scheduler {
	if o.control {
		return []scheduler{stock, headroom, control}
	}
	return []scheduler{stock, headroom}
}

func main() {
	log.SetFlags(log.Ltime)
	o := options{nodes: []int{500, 5000}, zones: []int{2, 8}, workloads: workloads[:1]}
	flag.Func("nodes", "The sizes of cluster (default 500,5000).", listOf(&o.nodes, parseNodes))
	flag.Func("zones", "The NUMA zones of a node: 2, 4 or 8 (default 2,8).", listOf(&o.zones, parseZones))
	flag.Func("workloads", "The kinds of pod and cluster: "+workloadNames()+" (default numa).", listOf(&o.workloads, parseWorkload))
	flag.IntVar(&o.residents, "residents", 0, "The pods that already run on each node (default 3, or 30 for full and -footprint).")
	flag.IntVar(&o.pods, "pods", 100, "The pods that go, and that come, in each round.")
	flag.IntVar(&o.rounds, "rounds", 40, "The rounds that are counted.")
	flag.BoolVar(&o.control, "control", true, "Measure the stock scheduler twice, to show the noise.")
	flag.StringVar(&o.profiles, "profiles", "", "A `folder` for profiles of the schedulers, taken in more rounds that are not counted.")
	flag.StringVar(&o.chart, "chart", "", "A `file` for the results as an SVG chart.")
	flag.BoolVar(&o.footprint, "footprint", false, "Measure the memory of the scheduler and the guard, for the manifests' requests.")
	flag.BoolVar(&o.turnover, "turnover", false, "Measure how soon a waiting pod starts after another has ended. Only -pods applies.")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

const mostResidents = 110

func run(ctx context.Context, o options) error {
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q", flag.Arg(0))
	case o.residents < 0 || o.residents > mostResidents:
		return fmt.Errorf("-residents must be from 1 to %d", mostResidents)
	case o.pods < 1 || o.rounds < 1:
		return errors.New("-pods and -rounds must be at least 1")
	case o.footprint:
		return footprint(ctx, o)
	case o.turnover:
		return turnover(ctx, o.pods)
	}
	results, err := compareAll(ctx, o)
	if len(results) > 0 { // What was measured before a failure still stands.
		err = errors.Join(err, writeTable(os.Stdout, o, results))
	}
	if err != nil || o.chart == "" {
		return err
	}
	return os.WriteFile(o.chart, draw(results), 0o644)
}

// busyResidents is how many pods a node of a full cluster has, unless a flag says.
const busyResidents = 30

func compareAll(ctx context.Context, o options) (results []result, err error) {
	for _, w := range o.workloads {
		residents, zones := cmp.Or(o.residents, fewPods), o.zones
		if w.load > 0 {
			residents = cmp.Or(o.residents, busyResidents)
		}
		if w.reports == noReports {
			zones = zones[:1]
		}
		for _, nodes := range o.nodes {
			for _, z := range zones {
				s := scenario{w, nodes, z, residents}
				log.Print(s)
				r, err := compare(ctx, s, o)
				if err != nil {
					return results, fmt.Errorf("%s: %w", s, err)
				}
				results = append(results, r)
			}
		}
	}
	return results, nil
}

func workloadNames() string {
	var names []string
	for _, w := range workloads {
		names = append(names, w.name)
	}
	return strings.Join(names, ", ")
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
		return workload{}, errors.New("want one of " + workloadNames())
	}
	return workloads[at], nil
}
