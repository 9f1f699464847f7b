package rollout

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/model/workload"
)

// Estimate is what can be told of a workload's next pod without asking the API server.
type Estimate struct {
	// Pod is the template with its defaults, and with what webhooks and policies have visibly done to Sibling.
	Pod *v1.Pod
	// Sibling is the workload's newest pod, or nil.
	Sibling *v1.Pod
}

// EstimatePod gives the pod that a forecast goes by if the state has no NextPod. Before is nil for a new workload.
func EstimatePod(before, after *workload.Workload, state State) Estimate {
	c := newCourse(cmp.Or(before, after), after, state, false)
	e := Estimate{Pod: c.estimate()}
	if c.newest != nil {
		e.Sibling = c.newest.sample.Pod
	}
	return e
}

// estimate assumes that whatever changed the newest pod on its way in will change the next one likewise.
func (c *course) estimate() *v1.Pod {
	if c.newest == nil {
		return c.tariff.Pod(c.Template)
	}
	live, declared := c.newest.sample.Pod, c.newest.revision.Containers
	template := withInjected(c.Template, live, declared)
	defaulted := containersOf(&c.tariff.Pod(template).Spec)
	got := containersOf(&live.Spec)
	// A resize, which no new pod repeats, raises the generation.
	unedited := live.Generation <= 1
	for container := range podutil.ContainerIter(&template.Spec, podutil.InitContainers|podutil.Containers) {
		was, known := declared[container.Name]
		if !known || got[container.Name] == nil {
			continue
		}
		now, has, defaults := &container.Resources, got[container.Name].Resources, defaulted[container.Name].Resources
		now.Requests = inherit(now.Requests, was.Requests, has.Requests, defaults.Requests, unedited)
		now.Limits = inherit(now.Limits, was.Limits, has.Limits, defaults.Limits, unedited)
	}
	return c.tariff.Pod(template)
}

// inherit returns the new template's amounts, with those that the live pod was given where its own template had none,
// and those that were overridden and that the new template repeats.
func inherit(now, was, live, defaults v1.ResourceList, unedited bool) v1.ResourceList {
	result := v1.ResourceList{}
	maps.Copy(result, now)
	for name, amount := range live {
		old, declared := was[name]
		_, defaulted := defaults[name]
		repeated, kept := now[name]
		if !declared && !defaulted || declared && kept && unedited && old.Equal(repeated) {
			result[name] = amount
		}
	}
	return result
}

func containersOf(spec *v1.PodSpec) map[string]*v1.Container {
	byName := map[string]*v1.Container{}
	for container := range podutil.ContainerIter(spec, podutil.InitContainers|podutil.Containers) {
		byName[container.Name] = container
	}
	return byName
}

// WithContainersOf returns the pod with the containers that only the other has, or the pod itself if there are none.
func WithContainersOf(pod, other *v1.Pod) *v1.Pod {
	whole := withInjected(&v1.PodTemplateSpec{Spec: pod.Spec}, other, nil).Spec
	if len(containersOf(&whole)) == len(containersOf(&pod.Spec)) {
		return pod
	}
	return &v1.Pod{ObjectMeta: pod.ObjectMeta, Spec: whole}
}

// withInjected copies the template, and adds the containers that a live pod has beyond those that its own declared.
func withInjected(template *v1.PodTemplateSpec, live *v1.Pod, declared map[string]v1.ResourceRequirements) *v1.PodTemplateSpec {
	own := containersOf(&template.Spec)
	isDeclared := func(c v1.Container) bool {
		_, found := declared[c.Name]
		return found
	}
	injected := func(containers []v1.Container) []v1.Container {
		return slices.DeleteFunc(slices.Clone(containers), func(c v1.Container) bool { return isDeclared(c) || own[c.Name] != nil })
	}
	// A sidecar costs more when it starts ahead of the template's init containers, so it keeps its place.
	inits := live.Spec.InitContainers
	ahead := slices.IndexFunc(inits, isDeclared)
	if ahead < 0 {
		ahead = len(inits)
	}
	result := *template
	result.Spec.InitContainers = slices.Concat(injected(inits[:ahead]), template.Spec.InitContainers, injected(inits[ahead:]))
	result.Spec.Containers = slices.Concat(template.Spec.Containers, injected(live.Spec.Containers))
	return &result
}
