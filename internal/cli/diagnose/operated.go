package diagnose

import (
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/rollout"
)

// findOperated looks for the custom resources that say which pods there should be. If the subject does not, one that
// its operator has made below it may, as Strimzi's StrimziPodSet does for a Kafka.
func (q *inquiry) findOperated(ctx context.Context) {
	if manifest.BuiltIn(q.result.Subject.Group) || q.addOperated(q.subject) {
		return
	}
	for _, below := range q.CustomDescendants(ctx, q.subject) {
		q.addOperated(below)
	}
}

func (q *inquiry) addOperated(object *unstructured.Unstructured) bool {
	sets := countedSets(q.catalog, object)
	if len(sets) > 0 {
		q.operated = append(q.operated, q.NewOperated(manifest.RefOf(object), object, sets))
	}
	return len(sets) > 0
}

// countedSets leaves out a template of unknown use, such as that of a backup, which proves no pod to be missing.
func countedSets(catalog *kinds.Catalog, object *unstructured.Unstructured) []*kinds.Set {
	sets, _ := catalog.Read(object) // An object whose pods cannot be told is explained by those that it has.
	return slices.DeleteFunc(sets, func(s *kinds.Set) bool { return s.Uncounted })
}

// isPresent counts a pod that has finished too: it was created, and did its work.
func isPresent(pod *v1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != v1.PodFailed
}

func (q *inquiry) offerToOperated(ctx context.Context, pod *v1.Pod) {
	if isPresent(pod) {
		for _, object := range q.operated {
			object.Offer(ctx, pod)
		}
	}
}

// missingFrom is zero for a set that runs through a built-in workload, which tells its own missing pods.
func (q *inquiry) missingFrom(object *source.Operated, set *kinds.Set) int {
	if object.Object.GetDeletionTimestamp() != nil || set.Waits && len(object.Pods[set.Part]) == 0 ||
		slices.ContainsFunc(q.workloads, func(w *source.Workload) bool { return set.Selector.Matches(labels.Set(w.Template.Labels)) }) {
		return 0
	}
	return max(0, int(set.Replicas)-len(object.Pods[set.Part]))
}

func (q *inquiry) operatedLackPods() bool {
	return slices.ContainsFunc(q.operated, func(object *source.Operated) bool {
		return slices.ContainsFunc(object.Sets, func(set *kinds.Set) bool { return q.missingFrom(object, set) > 0 })
	})
}

// operatorFindings is about the pods that an operator should have made. An operator may wait for the others
// before it makes one, so with explained set only a limit that stands in the way is reported.
func (q *inquiry) operatorFindings(ctx context.Context, explained bool) (findings []answer.Finding) {
	for _, object := range q.operated {
		for _, set := range object.Sets {
			if missing := q.missingFrom(object, set); missing > 0 {
				if f := q.notOperated(ctx, object, set, missing); f.Cause != answer.NotCreated || !explained {
					findings = append(findings, f)
				}
			}
		}
	}
	return findings
}

func (q *inquiry) notOperated(ctx context.Context, object *source.Operated, set *kinds.Set, missing int) answer.Finding {
	ref := manifest.RefOf(object.Object)
	subject := ref.String()
	if set.Part != "" {
		subject += " (" + set.Part + ")"
	}
	f := answer.Finding{Cause: answer.NotCreated, Count: missing, Summary: subject + " " + lacks(missing, int(set.Replicas))}
	f.Evidence = append(f.Evidence, q.latestWarning(ctx, object.Object)...)
	f.Evidence = append(f.Evidence, unmetConditions(object.Object)...)

	limits := q.limitsOf(ctx, ref.Namespace)
	state := limits.State(ctx, set.Workload, nil, slices.Concat(object.Pods[set.Part], q.family.Terminating))
	tried := attempt{by: ref, owner: q.result.Subject, count: missing, workload: set.Workload, rules: state.Rules}
	if forecast := answer.NewForecast(rollout.Ahead(set.Workload, state)); forecast.Outcome != rollout.Finishes {
		q.blameLimits(ctx, &f, tried, forecast)
		if set.Note != "" {
			f.Evidence = append(f.Evidence, set.Note)
		}
		return f
	}
	if i := slices.IndexFunc(f.Evidence, tellsOfRefusal); i >= 0 {
		q.blameRefusal(ctx, &f, tried, f.Evidence[i])
	} else if limits.Known {
		f.Summary += ". No refusal is in sight, so most likely its operator is waiting or is not running."
	} else {
		f.Summary += "."
	}
	f.Next = append(f.Next, answer.Inspect.Advise("Read its status, and the operator's logs.", q.kubectl("describe", ref)))
	return f
}

// refusedByOwnAccount is for a custom resource that lacks no pod that we know of, and whose conditions tell of a refusal.
func (q *inquiry) refusedByOwnAccount(ctx context.Context) []answer.Finding {
	ref := q.result.Subject
	conditions := unmetConditions(q.subject)
	i := slices.IndexFunc(conditions, tellsOfRefusal)
	if i < 0 || manifest.BuiltIn(ref.Group) {
		return nil
	}
	f := answer.Finding{Summary: ref.String() + " cannot create all that it needs", Evidence: conditions}
	q.blameRefusal(ctx, &f, attempt{by: ref, owner: ref, count: 1}, conditions[i])
	return []answer.Finding{f}
}

// unmetConditions quotes the first few of an object's conditions that tell of trouble.
func unmetConditions(object *unstructured.Unstructured) (evidence []string) {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	for _, condition := range conditions {
		fields, _ := condition.(map[string]any)
		kind, _ := fields["type"].(string)
		message, _ := fields["message"].(string)
		namesTrouble := strings.Contains(kind, "Fail") || strings.Contains(kind, "Error") || strings.HasPrefix(kind, "Not") || kind == "Degraded"
		if message != "" && namesTrouble == (fields["status"] == "True") && len(evidence) < words.Few {
			evidence = append(evidence, fmt.Sprintf("Its condition %.80s is %.10v: %.500s", kind, fields["status"], message))
		}
	}
	return evidence
}
