package main

import (
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/objects"
)

// A kind is a workload's controller with its strategy.
type kind string

const (
	barePod     kind = "pod"
	surging     kind = "Deployment"
	replacing   kind = "Deployment without surge"
	recreating  kind = "Recreate Deployment"
	statefulSet kind = "StatefulSet"
)

// unavailable is how many pods a rollout takes away before it needs a new one to run.
func (k kind) unavailable(replicas int) int {
	switch k {
	case recreating:
		return replicas
	case replacing, statefulSet:
		return 1
	default:
		return 0
	}
}

// The labels of a story's pods, beside objects.AppLabel.
const (
	storyLabel    = "story"
	revisionLabel = "revision"
	attemptLabel  = "attempt"
	pinnedLabel   = "pinned"
	sizedLabel    = "sized-by-policy"
	sidecarLabel  = "sidecar"
)

const (
	// topPriority is never preempted. Each workload below it has a priority of its own, so that no two victims tie.
	topPriority int32 = 20

	preemptingClass = "preempting"

	// What the mutating policies give a pod.
	policyCPU, sidecarCPU = cpu, cpu / 2
)

// A workload is one revision of a bare pod or a controller.
type workload struct {
	name, tenant string
	kind         kind
	replicas     int
	revision     int

	// cpu is what the template asks for.
	cpu        milliCPU
	nics       int64
	guaranteed bool

	priority int32
	preempts bool
	// pinned pods have a nodeName. Only a scheduler would enforce the anti-affinity of one that shuns them.
	pinned, shunsPinned bool
	// A mutating policy replaces the pod's requests, or injects a sidecar.
	sizedByPolicy, sidecar bool
}

// demand is that of a pod as the API server creates it.
func (w workload) demand(m *machine) demand {
	d := demand{cpu: w.cpu, nics: w.nics, exclusive: m.pinsCPUs() && w.guaranteed && w.cpu%cpu == 0}
	if w.sizedByPolicy {
		d.cpu = policyCPU
	}
	if w.sidecar {
		d.cpu += sidecarCPU
	}
	return d
}

func (w workload) String() string {
	words := []string{fmt.Sprintf("%s/%s: %s", w.tenant, w.name, w.kind), fmt.Sprintf("%d x %s CPUs", w.replicas, w.cpu)}
	for _, trait := range []struct {
		has  bool
		text string
	}{
		{w.guaranteed, "Guaranteed"},
		{w.nics > 0, fmt.Sprint(w.nics, " NIC")},
		{true, fmt.Sprint("priority ", w.priority)},
		{w.preempts, "may preempt"},
		{w.pinned, "pinned"},
		{w.shunsPinned, "anti-affinity to pinned workloads"},
		{w.sizedByPolicy, fmt.Sprintf("a policy sets %s CPU", policyCPU)},
		{w.sidecar, fmt.Sprintf("a policy adds a sidecar of %s CPU", sidecarCPU)},
	} {
		if trait.has {
			words = append(words, trait.text)
		}
	}
	return strings.Join(words, ", ")
}

func (w workload) container() v1.Container {
	resources := fmt.Sprintf("cpu=%dm", w.cpu)
	container := objects.Burstable(resources)
	switch {
	case w.guaranteed:
		container = objects.Guaranteed(resources)
	case w.cpu == 0:
		container = objects.Burstable("")
	}
	if w.nics > 0 {
		if container.Resources.Limits == nil {
			container.Resources.Limits = v1.ResourceList{}
		}
		container.Resources.Limits[nic] = objects.Resources(fmt.Sprint(nic, "=", w.nics))[nic]
	}
	container.Name, container.Image = "app", fmt.Sprint("app:", w.revision+1)
	return container
}

func (w workload) podSpec(node string) v1.PodSpec {
	spec := objects.Spec(w.container())
	// The runtime stops a container at once unless the story delays it, and no delay may outlast this.
	spec.TerminationGracePeriodSeconds = new(int64(3600))
	spec.PriorityClassName = priorityClass(w.priority)
	if w.preempts {
		spec.PriorityClassName = preemptingClass
	}
	if w.pinned {
		spec.NodeName = node
	} else {
		spec.NodeSelector = map[string]string{v1.LabelHostname: node}
	}
	if w.shunsPinned {
		spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{{
			LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{pinnedLabel: "true"}},
			TopologyKey:   v1.LabelHostname,
		}}}}
	}
	return spec
}

// object builds the workload for a node, with further labels for its pods.
func (w workload) object(node string, labels map[string]string) client.Object {
	var object client.Object
	var pod *metav1.ObjectMeta
	switch spec := w.podSpec(node); w.kind {
	case barePod:
		bare := objects.Pod(w.name, spec)
		object, pod = bare, &bare.ObjectMeta
	case statefulSet:
		set := objects.StatefulSet(w.name, int32(w.replicas), spec)
		set.Spec.PodManagementPolicy = appsv1.ParallelPodManagement
		object, pod = set, &set.Spec.Template.ObjectMeta
	default:
		deployment := objects.Deployment(w.name, int32(w.replicas), spec)
		deployment.Spec.Strategy = w.kind.strategy()
		object, pod = deployment, &deployment.Spec.Template.ObjectMeta
	}
	for key, value := range labels {
		pod.Labels[key] = value
	}
	pod.Labels[revisionLabel] = strconv.Itoa(w.revision)
	for key, has := range map[string]bool{pinnedLabel: w.pinned, sizedLabel: w.sizedByPolicy, sidecarLabel: w.sidecar} {
		if has {
			pod.Labels[key] = "true"
		}
	}
	return object
}

func (k kind) strategy() appsv1.DeploymentStrategy {
	if k == recreating {
		return appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	unavailable := k.unavailable(1)
	return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
		MaxSurge: new(intstr.FromInt(1 - unavailable)), MaxUnavailable: new(intstr.FromInt(unavailable)),
	}}
}

func priorityClass(priority int32) string { return fmt.Sprint("priority-", priority) }

// priorityClasses has only one that preempts, so that no victim's replacement starts a chain of preemptions.
func priorityClasses() []client.Object {
	classes := []client.Object{&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: preemptingClass}, Value: topPriority}}
	for priority := range topPriority + 1 {
		classes = append(classes, &schedulingv1.PriorityClass{
			ObjectMeta: metav1.ObjectMeta{Name: priorityClass(priority)}, Value: priority, PreemptionPolicy: new(v1.PreemptNever),
		})
	}
	return classes
}
