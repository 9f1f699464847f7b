package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// limitRangerAnnotation is where the API server lists the defaults that it gave a pod.
const limitRangerAnnotation = "kubernetes.io/limit-ranger"

func (q *inquiry) oomKilled(ctx context.Context, g *group) answer.Finding {
	pod, status := g.pod, oomKilled(g.pod, q.Now)
	killed := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	oom := &answer.OOM{Container: status.Name, Restarts: status.RestartCount}
	raised := pod.DeepCopy()
	resources := limitingMemory(raised, status.Name)

	f := g.finding("Container %s has no memory limit and was OOM-killed, so its node %s ran out of memory.", status.Name, pod.Spec.NodeName)
	f.OOM = oom
	f.Evidence = append(f.Evidence, fmt.Sprintf("In %s it was last killed %s ago, with exit code %d, and has had %s.",
		pod.Name, words.Span(killed.FinishedAt.Time, q.Now), killed.ExitCode, words.Count(int(status.RestartCount), "restart")))
	owner := q.toChange(ctx, pod)
	if resources == nil {
		f.Next = append(f.Next, q.edit(owner, answer.RequestMemory, "Give it a memory request that covers what it uses, so that it is placed where there is room."))
		f.Next = append(f.Next, q.afterEdit(ctx, g)...)
		return f
	}

	limit := resources.Limits[v1.ResourceMemory]
	higher := new(times(limit, 2))
	oom.Limit, oom.Higher, oom.LimitOwner = &limit, higher, &owner
	f.Summary = fmt.Sprintf("Container %s is killed at its own memory limit of %s. Placement is not the cause: it would be killed on any node, however empty.", status.Name, &limit)
	w := q.workloadOf(ctx, pod)
	if w != nil {
		if wanted := limitingMemory(&v1.Pod{Spec: w.Template.Spec}, status.Name); wanted != nil && wanted.Limits.Memory().Cmp(limit) > 0 {
			oom.Higher = wanted.Limits.Memory()
			f.Summary += fmt.Sprintf(" The template of %s has %s already, and that has yet to reach this pod.", w.Ref(), oom.Higher)
			f.Next = append(f.Next, answer.Inspect.Advise("See what holds up its update.", q.Kubectl(pod.Namespace, "headroom", "why", w.Ref().String())))
			return f
		}
	}
	// A request that equals the limit goes up with it, which keeps the pod's QoS class.
	if resources.Requests.Memory().Equal(limit) {
		resources.Requests[v1.ResourceMemory] = *higher
	}
	resources.Limits[v1.ResourceMemory] = *higher
	raised.Status = v1.PodStatus{}

	if defaults := q.defaultedBy(ctx, pod, status.Name); defaults != nil {
		oom.LimitOwner = defaults
		f.Evidence = append(f.Evidence, fmt.Sprintf("The limit is the default of %s, as %s sets none.", defaults, owner))
	} else {
		f.Evidence = append(f.Evidence, fmt.Sprintf("The limit belongs to %s.", owner))
	}
	f.Evidence = append(f.Evidence, q.higherOnNode(ctx, pod, raised, oom))
	q.higherInQuota(ctx, &f, pod, raised)

	// The request is always spelt out. Left to its default, it would become the new limit, and take more quota than was checked.
	request := resources.Requests.Memory()
	advice := q.edit(owner, answer.RaiseMemoryLimit, fmt.Sprintf(
		"Raise the limit in %s, or in the manifest or chart that it comes from. %s, with a request of %s, is a first try, not a measurement.", owner, higher, request))
	q.roomForRaise(ctx, &f, w, raised)
	switch {
	case w != nil && w.Ref() == owner && !immutable(owner) && resources != raised.Spec.Resources && declares(w.Template, status.Name):
		advice.Command = q.kubectl("set resources", owner, "-c", status.Name, "--limits=memory="+higher.String(), "--requests=memory="+request.String())
	case strings.Contains(owner.Group, "."):
		advice.Text += " Its operator would undo a change to anything below it."
	case w != nil && !declares(w.Template, status.Name):
		advice.Text += " The container is not in the template, so change the settings of whatever injects it."
	}
	f.Next = slices.Concat(f.Next, []answer.Advice{advice}, q.afterEdit(ctx, g))
	return f
}

func declares(template *v1.PodTemplateSpec, container string) bool {
	return slices.ContainsFunc(slices.Concat(template.Spec.InitContainers, template.Spec.Containers), func(c v1.Container) bool { return c.Name == container })
}

// limitingMemory finds the resources that cap a container's memory: its own, or else the pod's.
func limitingMemory(pod *v1.Pod, name string) *v1.ResourceRequirements {
	for container := range podutil.ContainerIter(&pod.Spec, podutil.InitContainers|podutil.Containers) {
		if container.Name == name && !container.Resources.Limits.Memory().IsZero() {
			return &container.Resources
		}
	}
	if pod.Spec.Resources != nil && !pod.Spec.Resources.Limits.Memory().IsZero() {
		return pod.Spec.Resources
	}
	return nil
}

// defaultedBy finds the LimitRange that gave a container its memory limit.
func (q *inquiry) defaultedBy(ctx context.Context, pod *v1.Pod, container string) *answer.Ref {
	defaulted := slices.ContainsFunc(strings.Split(pod.Annotations[limitRangerAnnotation], "; "), func(entry string) bool {
		resources, whose, _ := strings.Cut(entry, " limit for ")
		return strings.Contains(resources, string(v1.ResourceMemory)) && strings.HasSuffix(whose, "container "+container)
	})
	if !defaulted {
		return nil
	}
	for _, limits := range q.limitsOf(ctx, pod.Namespace).LimitRanges {
		if slices.ContainsFunc(limits.Spec.Limits, func(item v1.LimitRangeItem) bool { return !item.Default.Memory().IsZero() }) {
			return &answer.Ref{Kind: "LimitRange", Namespace: pod.Namespace, Name: limits.Name}
		}
	}
	return nil
}

func (q *inquiry) higherOnNode(ctx context.Context, pod, raised *v1.Pod, oom *answer.OOM) string {
	node := q.nodeWithout(ctx, pod)
	if node == nil {
		return fmt.Sprintf("Whether %s would fit its node is unknown.", oom.Higher)
	}
	raised.UID = "" // Its replacement holds nothing yet.
	decision := admission.Decide(admission.NewPod(raised), node, admission.Policy{})
	if oom.FitsNode = new(!decision.Proven()); decision.Proven() {
		return fmt.Sprintf("With %s it would not fit %s. %s", oom.Higher, pod.Spec.NodeName, message.Refusal(decision.First(), pod.Spec.NodeName, decision.Refusals...))
	}
	return fmt.Sprintf("With %s it would fit %s, which has %s of memory for it.", oom.Higher, pod.Spec.NodeName,
		refusal.Amount(v1.ResourceMemory, node.Free(v1.ResourceMemory)>>20<<20))
}

// higherInQuota adds what quota makes of the higher limit, and the steps that must come before it is set.
func (q *inquiry) higherInQuota(ctx context.Context, f *answer.Finding, pod, raised *v1.Pod) {
	limits, oom := q.limitsOf(ctx, pod.Namespace), f.OOM
	if !limits.Known {
		f.Evidence = append(f.Evidence, fmt.Sprintf("Whether %s would fit the quota is unknown.", oom.Higher))
		return
	}
	forecast := answer.NewForecast(q.forecastRaise(ctx, limits, pod, raised))
	if oom.FitsQuota = new(forecast.Outcome == rollout.Finishes); *oom.FitsQuota {
		f.Evidence = append(f.Evidence, fmt.Sprintf("No quota or LimitRange stands in the way of %s.", oom.Higher))
		return
	}
	f.Evidence = append(f.Evidence, fmt.Sprintf("With %s it would not fit the namespace: %s.", oom.Higher, strings.Join(forecast.Causes, "; ")))
	if len(forecast.Forbidden) > 0 {
		f.Next = append(f.Next, q.widenLimitRange(pod.Namespace))
	}
	f.Next = append(f.Next, q.raiseQuota(pod.Namespace, forecast.Shortfalls, "First have the quota raised, or the pods with the higher limit cannot be created.")...)
}

// forecastRaise asks what quota makes of giving the pod, and every replica of it, the resources of raised.
func (q *inquiry) forecastRaise(ctx context.Context, limits *source.Limits, pod, raised *v1.Pod) rollout.Forecast {
	family, owners := q.familyIn(ctx, pod.Namespace), q.KnownOwners(pod)
	if live := q.workloadOf(ctx, pod); live != nil && live.Plan.Strategy != workload.Never {
		// The pod's containers stand in for the template's, since they have the defaults and the injected sidecars.
		after := *live.Workload
		after.Template = live.Template.DeepCopy()
		spec := &after.Template.Spec
		spec.InitContainers, spec.Containers, spec.Resources = raised.Spec.InitContainers, raised.Spec.Containers, raised.Spec.Resources
		return rollout.Change(live.Workload, &after, limits.State(ctx, &after, live, family.Bearing(live.UID)))
	}

	// Nothing rolls these pods, so they are deleted and then created again.
	replicas := []*v1.Pod{pod}
	if len(owners) > 0 && len(family.ByOwner[owners[0].UID]) > 0 {
		replicas = family.ByOwner[owners[0].UID]
	}
	leaving := slices.Clone(family.Terminating)
	for _, replica := range replicas {
		if !podutil.IsPodTerminal(replica) {
			replica = replica.DeepCopy()
			replica.DeletionTimestamp = new(metav1.NewTime(q.Now))
			leaving = append(leaving, replica)
		}
	}
	again := &workload.Workload{Kind: workload.ReplicaSet, Name: pod.Name, Replicas: int32(len(replicas)), Template: &v1.PodTemplateSpec{Spec: raised.Spec}}
	return rollout.Change(nil, again, limits.State(ctx, again, nil, leaving))
}
