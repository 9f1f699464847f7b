package fit

import (
	"context"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/kinds"
)

// readOperated reads those of the bundle's custom resources that exist already. A set whose pods the new version
// removes joins the bundle with no replicas, ahead of the others, so that its room is freed.
func readOperated(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle) map[answer.Ref]*source.Operated {
	operated, seen := map[answer.Ref]*source.Operated{}, map[answer.Ref]bool{}
	var workloads []*manifest.Workload
	for _, w := range bundle.Workloads {
		if w.Set != nil && !seen[w.Ref] {
			seen[w.Ref] = true
			if live := readLive(ctx, c, bundle, w); live != nil {
				operated[w.Ref] = live
				workloads = append(workloads, dropped(bundle, w, live)...)
			}
		}
		workloads = append(workloads, w)
	}
	bundle.Workloads = workloads
	return operated
}

func readLive(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle, w *manifest.Workload) *source.Operated {
	object, known := c.Document(ctx, w.Ref, w.Custom.Version, "it is tried as a new one")
	if !known {
		bundle.Leave(w.Ref, "you may not read whether it exists already")
	}
	if object == nil {
		return nil
	}
	sets, err := bundle.Catalog.Read(object)
	if err != nil {
		bundle.Leave(w.Ref, "it is tried as a new one, since the one in the cluster cannot be read: "+err.Error())
		return nil
	}
	return c.NewOperated(w.Ref, object, sets)
}

// dropped compares the object that w is part of with the live one.
func dropped(bundle *manifest.Bundle, w *manifest.Workload, live *source.Operated) (gone []*manifest.Workload) {
	var sets []*kinds.Set
	for _, other := range bundle.Workloads {
		if other.Ref == w.Ref {
			sets = append(sets, other.Set)
		}
	}
	kinds.Couple(live.Sets, sets)
	emptied, staying := kinds.Dropped(live.Sets, sets)
	for _, set := range emptied {
		gone = append(gone, &manifest.Workload{Workload: set.Workload, Ref: w.Ref, Object: w.Object, Set: set})
	}
	for _, set := range staying {
		w.Set.Note = strings.TrimSpace(fmt.Sprintf("%s The pods of %s, which it no longer lists, keep their room.", w.Set.Note, set.Part))
	}
	return gone
}

// joinOperated ties a set to what the cluster has of it, and returns its pods. The live object may be nil.
func (p *plan) joinOperated(live *source.Operated) []*v1.Pod {
	if p.Set.Note != "" {
		p.notes = append(p.notes, p.Set.Note)
	}
	if p.Set.Uncounted && !p.Scaled {
		p.unsure = true
		p.notes = append(p.notes, "How many pods it wants is not known, so one is tried. Give --replicas, or describe its kind with --kinds.")
	}
	if live == nil {
		return nil
	}
	before := kinds.Named(live.Sets, p.Set.Part)
	if before == nil {
		return nil
	}
	if p.Set.Together && p.Set.CreatesFirst() && !equality.Semantic.DeepEqual(before.Template, p.Template) {
		p.doubled = true
		p.notes = append(p.notes, "The update starts a second copy of every pod, so it is tried beside those that run.")
		return nil
	}
	p.live = &source.Workload{Workload: before.Workload, Object: live.Object}
	// An autoscaler owns the number that a manifest leaves out.
	p.InheritsReplicas = !p.Scaled && len(live.Sets) == 1 && hasReplicas(live.Object) && !hasReplicas(p.Object.(*unstructured.Unstructured))
	pods := live.Pods[p.Set.Part]
	if len(pods) > 0 {
		p.Set.Resemble(pods[0])
	}
	return pods
}

func hasReplicas(object *unstructured.Unstructured) bool {
	_, found, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "replicas")
	return found
}
