package fit

import (
	"context"
	"fmt"
	"slices"

	autoscalingv1 "k8s.io/api/autoscaling/v1"

	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/workload"
)

// addAutoscaled adds to the bundle the live workloads that its autoscalers would scale.
func addAutoscaled(ctx context.Context, c *source.Cluster, bundle *manifest.Bundle) {
	for _, a := range bundle.Autoscalers {
		given := func() bool {
			return slices.ContainsFunc(bundle.Workloads, func(w *manifest.Workload) bool { return w.Ref == a.Target })
		}
		if given() {
			continue
		}
		if target, _ := c.Document(ctx, a.Target, "", "what an autoscaler scales is not judged"); target != nil {
			c.Fail(bundle.AddLive(target))
		}
		if !given() {
			bundle.Leave(a.Ref, fmt.Sprintf("the pods of %s, which it scales, are not known", a.Target))
		}
	}
}

// readAutoscalers returns those of a namespace as they will be once the bundle is applied.
func readAutoscalers(ctx context.Context, c *source.Cluster, namespace string, bundle *manifest.Bundle) (all []manifest.Autoscaler, known bool) {
	read := source.Read{Resource: "horizontalpodautoscalers", Namespace: namespace, Effect: "their minReplicas are not applied"}
	live, known := source.All[*autoscalingv1.HorizontalPodAutoscaler](ctx, c, read, c.AutoscalingV1().HorizontalPodAutoscalers(namespace).List)
	for _, hpa := range live {
		all = append(all, manifest.NewAutoscaler(hpa))
	}
	for _, a := range bundle.Autoscalers {
		all = append(slices.DeleteFunc(all, func(earlier manifest.Autoscaler) bool { return earlier.Ref == a.Ref }), a)
	}
	return all, known
}

// followAutoscaler raises the replicas to the least that an autoscaler keeps. None scales a workload up from zero.
func (p *plan) followAutoscaler() {
	if p.Scaled || p.Replicas == 0 || p.Kind == workload.Job || p.Ref.Kind == "Pod" {
		return
	}
	all, known := p.tenant.autoscalers()
	p.unsure = p.unsure || !known
	for _, a := range all {
		switch {
		case a.Target != p.Ref || a.Min <= p.Replicas:
		case p.Set != nil && p.Set.Part != "":
			p.unsure = true
			p.notes = append(p.notes, fmt.Sprintf("%s keeps at least %d replicas, and how many of these pods that takes is not known.", a.Ref, a.Min))
		default:
			p.Replicas = a.Min
			p.notes = append(p.notes, fmt.Sprintf("%s keeps at least %d replicas, so that many are tried. It may ask for up to %d.", a.Ref, a.Min, a.Max))
		}
	}
}
