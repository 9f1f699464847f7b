package diagnose

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/kinds"
)

// mostSuspects bounds the custom resources that one overview examines, since each takes a read of its namespace.
const mostSuspects = 20

// candidate is a custom resource whose operator may be unable to create its pods.
type candidate struct {
	ref     answer.Ref
	version string
	created time.Time
	// complains tells that its operator has told of a refusal, in an Event or a condition.
	complains bool
	sets      []tally
}

// tally counts pods by their labels alone, which is cheap and good enough to choose what to examine.
type tally struct {
	selector      labels.Selector
	wanted, found int32
	waits         bool
}

func (t tally) short() bool { return t.found < t.wanted && (t.found > 0 || !t.waits) }

// addOperated finds, for the overview, the custom resources whose trouble is the pods that they do not have.
func (g *glance) addOperated(ctx context.Context, catalog *kinds.Catalog) {
	suspects := g.suspects(ctx, catalog)
	if len(suspects) > mostSuspects {
		g.Lack(source.Read{Resource: "custom resources", Namespace: g.namespace, Effect: "some that lack pods may be left out"},
			fmt.Errorf("%d seem to lack pods, and only %d were examined", len(suspects), mostSuspects))
		suspects = suspects[:mostSuspects]
	}
	for _, suspect := range suspects {
		if object, _ := g.Document(ctx, suspect.ref, suspect.version, "it is left out"); object != nil {
			if cause, summary := newInquiry(g.Cluster, catalog, object).operatorTrouble(ctx); cause != "" {
				g.add(cause, suspect.ref, 0, summary, "why", suspect.ref.String())
			}
		}
	}
}

// suspects puts those first whose operator complains, and last the newest, which may only be starting.
func (g *glance) suspects(ctx context.Context, catalog *kinds.Catalog) []*candidate {
	var complaining, short []*candidate
	byNamespace := g.candidates(ctx, catalog)
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		candidates := byNamespace[namespace]
		counted := g.EachPod(ctx, namespace, "", func(pod *v1.Pod) {
			for _, c := range candidates {
				for i, set := range c.sets {
					if set.found < set.wanted && isPresent(pod) && set.selector.Matches(labels.Set(pod.Labels)) {
						c.sets[i].found++
					}
				}
			}
		})
		for _, c := range candidates {
			if c.complains {
				complaining = append(complaining, c)
			} else if counted && slices.ContainsFunc(c.sets, tally.short) {
				short = append(short, c)
			}
		}
	}
	slices.SortStableFunc(short, func(a, b *candidate) int { return a.created.Compare(b.created) })
	return append(complaining, short...)
}

// candidates are by namespace. They are of the described kinds, and of any kind about which an Event tells of a refusal.
func (g *glance) candidates(ctx context.Context, catalog *kinds.Catalog) map[string][]*candidate {
	versions, complaints := map[schema.GroupKind][]string{}, map[identity]bool{}
	g.EachEvent(ctx, g.namespace, "type=Warning,involvedObject.kind!=Pod", func(event *v1.Event) {
		if kind := event.InvolvedObject.GroupVersionKind().GroupKind(); !manifest.BuiltIn(kind.Group) && tellsOfRefusal(event.Message) {
			versions[kind], complaints[identity{event.Namespace, event.InvolvedObject.UID}] = nil, true
		}
	})
	for _, description := range catalog.Descriptions() {
		versions[description.GroupKind()] = description.Versions
	}

	byNamespace := map[string][]*candidate{}
	for _, kind := range slices.SortedFunc(maps.Keys(versions), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) }) {
		g.EachDocument(ctx, kind, versions[kind], g.namespace, func(object *unstructured.Unstructured) {
			c := &candidate{ref: manifest.RefOf(object), version: object.GroupVersionKind().Version, created: object.GetCreationTimestamp().Time,
				complains: complaints[identity{object.GetNamespace(), object.GetUID()}] || slices.ContainsFunc(unmetConditions(object), tellsOfRefusal)}
			for _, set := range countedSets(catalog, object) {
				c.sets = append(c.sets, tally{selector: set.Selector, wanted: set.Replicas, waits: set.Waits})
			}
			if object.GetDeletionTimestamp() == nil && (c.complains || len(c.sets) > 0) {
				byNamespace[c.ref.Namespace] = append(byNamespace[c.ref.Namespace], c)
			}
		})
	}
	return byNamespace
}

// operatorTrouble is in short what "why" says of the pods that the subject lacks. The cause is empty if it lacks none,
// or if a built-in workload below it does, which the overview lists under its own name.
func (q *inquiry) operatorTrouble(ctx context.Context) (cause answer.Cause, summary string) {
	if !q.gather(ctx) {
		return "", ""
	}
	findings := q.creationFindings(ctx, len(q.groups) > 0)
	if q.unsettled {
		return "", ""
	}
	slices.SortStableFunc(findings, func(a, b answer.Finding) int { return compareCauses(a.Cause, b.Cause) })
	for _, f := range findings {
		switch refusal := slices.IndexFunc(f.Evidence, tellsOfRefusal); {
		case f.Cause == answer.RefusedByQuota:
			return f.Cause, "quota refuses its pods"
		case f.Cause == answer.RefusedByLimitRange:
			return f.Cause, "a LimitRange refuses its pods"
		case refusal >= 0:
			_, name := refuser(f.Evidence[refusal])
			return f.Cause, name + " refuses its operator"
		case f.Count > 0 && q.Now.Sub(q.subject.GetCreationTimestamp().Time) >= startupPatience:
			return f.Cause, "it lacks " + words.Count(f.Count, "pod")
		}
	}
	return "", ""
}
