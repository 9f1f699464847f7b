package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/harness"
)

// queryWord finds the words of a query, and with them whatever else could look like one: a string, a range or a call.
var queryWord = regexp.MustCompile(`"[^"]*"|\[.*?\]|[a-z_][a-z0-9_]*\(?`)

// watchedNames are the metrics and labels in the rules and the dashboard.
func watchedNames(e *harness.Env) sets.Set[string] {
	type query struct{ Expr string }
	names := sets.New[string]()
	for _, name := range []string{"rules.yaml", "dashboard.json"} {
		text, err := os.ReadFile(filepath.Join(e.Cluster.Root, "manifests/chart/files", name))
		e.Must(err)
		var file struct {
			Groups []struct{ Rules []query }
			Panels []struct{ Targets []query }
		}
		e.Must(yaml.Unmarshal(text, &file))
		var queries []query
		for _, group := range file.Groups {
			queries = append(queries, group.Rules...)
		}
		for _, panel := range file.Panels {
			queries = append(queries, panel.Targets...)
		}
		if len(queries) == 0 {
			e.T.Fatalf("found no query in %s", name)
		}
		for _, q := range queries {
			for _, word := range queryWord.FindAllString(q.Expr, -1) {
				if !strings.ContainsAny(word, `"[(`) {
					names.Insert(word)
				}
			}
		}
	}
	// PromQL's own words, its unit of minutes, and the label that Prometheus adds.
	return names.Delete("sum", "max", "by", "or", "on", "unless", "offset", "m", "job")
}

// scaleUpNames are served only by a scheduler that asks for nodes.
var scaleUpNames = sets.New("headroom_requested_nodes", "headroom_node_request_pods", "stage")

func expectWatchedMetricsServed(e *harness.Env, missing sets.Set[string], processes ...*cluster.Process) {
	e.T.Helper()
	e.Eventually("all that the rules and the dashboard name to be served", func() error {
		for _, p := range processes {
			metrics, err := p.Metrics(e.Ctx)
			if err != nil {
				return err
			}
			for name, samples := range metrics {
				if missing.Has(name) {
					missing.Delete(name)
					for label := range samples[0].Metric {
						missing.Delete(string(label))
					}
				}
			}
		}
		if len(missing) > 0 {
			return fmt.Errorf("nothing serves %q", sets.List(missing))
		}
		return nil
	})
}
