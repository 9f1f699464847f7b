package fit

import (
	"cmp"
	"context"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/apis/core"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"
	podregistry "k8s.io/kubernetes/pkg/registry/core/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/state/preview"
)

// restartedAt is what "kubectl rollout restart" adds to a template, and a later "kubectl apply" leaves there.
const restartedAt = "kubectl.kubernetes.io/restartedAt"

// plan is one workload beside what the cluster has of it.
type plan struct {
	*manifest.Workload
	tenant *tenant
	rules  quota.Rules
	// live is nil for a workload that does not exist yet.
	live   *source.Workload
	edited bool
	// current are the pods that have the template already, and old those that are to be replaced.
	current, old []*v1.Pod
	preview      *preview.Preview
	// model is what a new pod will be like.
	model *v1.Pod
	// recreated is set where the object's pods cannot be updated, so that it is tried as deleted and made anew.
	recreated bool
	// doubled is set where an update leaves all the old pods until all the new ones run, so that it is tried as a new workload.
	doubled bool
	// unsure is set where something that decides the number of pods is not known.
	unsure bool
	notes  []string
}

func newPlan(ctx context.Context, c *source.Cluster, w *manifest.Workload, t *tenant) *plan {
	p := &plan{Workload: w, tenant: t, rules: t.rules(ctx, &w.Template.Spec), live: t.live[w.Ref]}
	pods := t.pods[w.Ref]
	if w.Set != nil {
		pods = p.joinOperated(t.operated[w.Ref])
	}
	w.UID = ""
	if p.live != nil {
		w.UID = p.live.UID
		if w.InheritsReplicas {
			w.Replicas = p.live.Replicas
		}
		if at, restarted := p.live.Template.Annotations[restartedAt]; restarted && w.Template.Annotations[restartedAt] == "" {
			metav1.SetMetaDataAnnotation(&w.Template.ObjectMeta, restartedAt, at)
		}
		// A ReplicaSet or Job leaves its pods alone, whatever becomes of its template.
		p.edited = w.Kind != workload.ReplicaSet && w.Kind != workload.Job && !equality.Semantic.DeepEqual(p.live.Template, w.Template)
	}
	if p.live == nil && w.Suspended > 0 && !w.Scaled {
		w.Replicas = w.Suspended
		p.notes = append(p.notes, "It is suspended or stopped, so it is tried as it would start.")
	}
	p.followAutoscaler()
	w.Scheduled = p.addsJob()
	if p.recreated = p.outgrows(pods); p.recreated {
		p.live, w.UID = nil, ""
		p.notes = append(p.notes, "Applying this does not replace the pods that exist, so it is tried as if they were deleted first.")
	}
	for _, pod := range pods {
		if p.isCurrent(pod) {
			p.current = append(p.current, pod)
		} else {
			p.old = append(p.old, pod)
		}
	}
	subject := preview.Subject{Namespace: w.Ref.Namespace, After: w.Workload}
	if p.live != nil {
		subject.Before = p.live.Workload
	}
	if t.changesDefaults() {
		p.preview = preview.Estimate(subject, p.state(ctx, nil))
	} else {
		p.preview = preview.Take(ctx, c.Interface, subject, p.state(ctx, nil))
	}
	var err error
	p.model, err = p.newModel(ctx)
	if c.Fail(err); err == nil {
		p.followAdoption(ctx, c)
		p.addNetworks(ctx, c)
	}
	return p
}

// known tells whether all but the nodes could be judged.
func (p *plan) known() bool { return p.tenant.Known && !p.unsure }

func (p *plan) change() answer.Change {
	switch {
	case p.doubled:
		return answer.Update
	case p.live == nil && len(p.current)+len(p.old) == 0:
		return answer.Create
	case p.edited || len(p.old) > 0:
		return answer.Update
	}
	return answer.Keep
}

func (p *plan) isCurrent(pod *v1.Pod) bool {
	if p.live == nil {
		return !p.recreated
	}
	if p.Set != nil {
		return !workload.Outdated(p.live.Workload, p.Workload.Workload, pod)
	}
	switch live := p.live.Object.(type) {
	case *appsv1.Deployment:
		return slices.ContainsFunc(p.live.ReplicaSets, func(set *source.Workload) bool {
			return metav1.IsControlledBy(pod, set.Object) && deploymentutil.EqualIgnoreHash(set.Template, p.Template)
		})
	case *appsv1.StatefulSet:
		return !p.edited && pod.Labels[appsv1.ControllerRevisionHashLabelKey] == live.Status.UpdateRevision
	case *appsv1.DaemonSet:
		generation, _ := daemonutil.GetTemplateGeneration(live)
		return !p.edited && daemonutil.IsPodUpdated(pod, "", generation)
	}
	return true
}

// newModel does to the template what its controller and the API server would.
func (p *plan) newModel(ctx context.Context) (*v1.Pod, error) {
	pod := p.rules.Pod(p.Template)
	// The rest of a previewed pod is particular to its draft's name and labels.
	next := p.preview.Pod().Spec
	pod.Spec.InitContainers, pod.Spec.Containers, pod.Spec.ResourceClaims = next.InitContainers, next.Containers, next.ResourceClaims
	pod.Spec.Resources, pod.Spec.Overhead = next.Resources, next.Overhead
	pod.Spec.SchedulerName = cmp.Or(p.preview.SchedulerName(), pod.Spec.SchedulerName)
	pod.Namespace, pod.Name = p.Ref.Namespace, p.Name
	pod.Labels = labels.Merge(pod.Labels, p.controllerLabels())
	if p.Kind == workload.DaemonSet {
		daemonutil.AddOrUpdateDaemonPodTolerations(&pod.Spec)
		// The owner marks it as a pod that an added node would have too.
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: appsv1.SchemeGroupVersion.String(), Kind: "DaemonSet", Name: p.Name, Controller: new(true)}}
	}
	for _, class := range p.rules.RuntimeClasses {
		if name := pod.Spec.RuntimeClassName; name != nil && *name == class.Name && class.Scheduling != nil {
			pod.Spec.NodeSelector = labels.Merge(pod.Spec.NodeSelector, class.Scheduling.NodeSelector)
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, class.Scheduling.Tolerations...)
		}
	}
	// The API server folds matchLabelKeys into the selectors, and works out the QoS class.
	internal, stored := &core.Pod{}, &v1.Pod{}
	if err := legacyscheme.Scheme.Convert(pod, internal, nil); err != nil {
		return nil, err
	}
	podregistry.Strategy.PrepareForCreate(ctx, internal)
	return stored, legacyscheme.Scheme.Convert(internal, stored, nil)
}

// controllerLabels are those that the controller adds, and that affinity and spread often select by.
func (p *plan) controllerLabels() labels.Set {
	added := labels.Set{}
	switch p.Kind {
	case workload.Deployment:
		added[appsv1.DefaultDeploymentUniqueLabelKey] = "new"
	case workload.StatefulSet, workload.DaemonSet:
		added[appsv1.ControllerRevisionHashLabelKey] = "new"
	case workload.Job:
		added[batchv1.JobNameLabel], added["job-name"] = p.Name, p.Name
	case workload.ReplicaSet, workload.Operated:
	}
	if len(p.current) > 0 {
		for key := range added {
			added[key] = p.current[0].Labels[key]
		}
	}
	return added
}

func (p *plan) state(ctx context.Context, nodes []*v1.Node) rollout.State {
	old := p.old
	if p.recreated {
		old = asDeleted(old)
	}
	state := p.tenant.State(ctx, p.Workload.Workload, p.live, slices.Concat(p.current, old, p.tenant.terminating))
	state.Rules, state.Nodes = p.rules, nodes
	return state
}

// forecast is what quota makes of the change, and how many pods of the template it lets exist.
// If it is a loss that is not proven, doubt says why.
func (p *plan) forecast(ctx context.Context, state rollout.State) (forecast rollout.Forecast, allowed int, doubt error) {
	forecast, doubt = p.preview.Forecast(ctx, state, p.play)
	forecast.Kind = workload.Kind(p.Ref.Kind)
	if p.Set != nil {
		forecast.Name = p.Set.Title()
	}
	switch {
	case forecast.Outcome == rollout.Finishes:
		return forecast, math.MaxInt, nil
	case p.live == nil:
		allowed = len(p.current)
	}
	return forecast, allowed + int(forecast.Updated), doubt
}

// sides are the workload before and after. Before is nil for a new one.
func (p *plan) sides() (before, after *workload.Workload) {
	switch {
	case p.live == nil:
		// Only a Pod or a ReplicationController has pods already, and those are charged.
		rest := *p.Workload.Workload
		rest.Replicas = max(0, rest.Replicas-int32(len(p.current)))
		return nil, &rest
	case p.edited, p.Set != nil && p.Replicas > p.live.Replicas:
		return p.live.Workload, p.Workload.Workload
	}
	return p.Workload.Workload, p.Workload.Workload
}

func (p *plan) play(state rollout.State) rollout.Forecast {
	before, after := p.sides()
	if before == after {
		return rollout.Ahead(after, state)
	}
	return rollout.Change(before, after, state)
}

// chargeWhole leaves the quotas as the change would, for the workloads that follow. Where the nodes are known, each
// pod is charged as it is placed instead.
func (p *plan) chargeWhole(state rollout.State) {
	before, after := p.sides()
	for _, left := range rollout.Leaves(before, after, state) {
		i := slices.IndexFunc(p.tenant.Quotas, func(q *v1.ResourceQuota) bool { return q.Name == left.Name })
		p.tenant.Quotas[i].Status = left.Status
	}
	if p.recreated {
		for _, pod := range p.old {
			chargePod(p.tenant.Quotas, pod, quotav1.Subtract(nil, quota.Charge(pod, state.Now)))
		}
	}
}

func countBound(pods []*v1.Pod) (n int) {
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			n++
		}
	}
	return n
}
