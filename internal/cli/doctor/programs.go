package doctor

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/installed"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
)

// program is how one of the three programs runs in the cluster.
type program struct {
	// workload is nil if there is none, as for a static pod or a process outside the cluster.
	workload *answer.Ref
	// have counts a Deployment's ready pods, and the nodes on which a DaemonSet has a pod.
	wanted, have int
	// pods has the newest pod of each node.
	pods   map[string]programPod
	images []string
	// workloadKnown and podsKnown are false if they may be where the user may not look.
	workloadKnown, podsKnown bool
}

// programPod is as much of a pod as the doctor needs.
type programPod struct {
	namespace, name string
	created         time.Time
	// obstacle is why it does not run, and empty if it does.
	obstacle string
}

func findPrograms(ctx context.Context, c *source.Cluster) map[installed.Component]*program {
	programs := map[installed.Component]*program{}
	for _, component := range []installed.Component{installed.Scheduler, installed.Agent, installed.Guard} {
		programs[component] = &program{pods: map[string]programPod{}}
	}
	found := func(object metav1.Object, kind string, wanted, have int32) {
		if p := programs[installed.ComponentOf(object)]; p != nil {
			p.workload = &answer.Ref{Group: appsv1.GroupName, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
			p.wanted, p.have = int(wanted), int(have)
		}
	}
	// A user who may not look everywhere may still see the usual namespace, or the one that they have chosen.
	search := func(resource string, list func(source.Read) bool) (everywhere bool) {
		read := source.Read{Resource: resource, Effect: "Headroom's own may have been missed"}
		if everywhere = list(read); !everywhere {
			for _, read.Namespace = range slices.Compact([]string{metav1.NamespaceSystem, c.Namespace}) {
				list(read)
			}
		}
		return everywhere
	}
	ours := installed.Select(installed.Scheduler, installed.Agent, installed.Guard)
	deploymentsKnown := search("deployments", func(read source.Read) bool {
		return source.Each(ctx, c, read, c.AppsV1().Deployments(read.Namespace).List, ours, func(d *appsv1.Deployment) {
			found(d, "Deployment", ptr.Deref(d.Spec.Replicas, 1), d.Status.ReadyReplicas)
		})
	})
	daemonSetsKnown := search("daemonsets", func(read source.Read) bool {
		return source.Each(ctx, c, read, c.AppsV1().DaemonSets(read.Namespace).List, ours, func(d *appsv1.DaemonSet) {
			found(d, "DaemonSet", d.Status.DesiredNumberScheduled, d.Status.CurrentNumberScheduled)
		})
	})
	podsKnown := search("pods", func(read source.Read) bool {
		return source.Each(ctx, c, read, c.CoreV1().Pods(read.Namespace).List, ours, func(pod *v1.Pod) {
			if p := programs[installed.ComponentOf(pod)]; p != nil {
				p.add(pod)
			}
		})
	})
	for component, p := range programs {
		listed := component == installed.Agent && daemonSetsKnown || component != installed.Agent && deploymentsKnown
		p.workloadKnown, p.podsKnown = listed || p.workload != nil, podsKnown || len(p.pods) > 0
		slices.Sort(p.images)
	}
	return programs
}

func (p *program) add(pod *v1.Pod) {
	for _, container := range pod.Spec.Containers[:min(1, len(pod.Spec.Containers))] {
		if !slices.Contains(p.images, container.Image) {
			p.images = append(p.images, container.Image)
		}
	}
	node, _ := daemonutil.GetTargetNodeName(pod) // Empty for a Deployment's pod that has no node yet.
	if other, found := p.pods[node]; !found || other.created.Before(pod.CreationTimestamp.Time) {
		p.pods[node] = programPod{pod.Namespace, pod.Name, pod.CreationTimestamp.Time, obstacle(pod)}
	}
}

func obstacle(pod *v1.Pod) string {
	switch {
	case pod.Spec.NodeName == "":
		return "waiting to be scheduled"
	case podutil.IsPodTerminal(pod):
		return string(pod.Status.Phase)
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil {
			return waiting.Reason
		}
	}
	if pod.Status.Phase != v1.PodRunning {
		return string(pod.Status.Phase)
	}
	return ""
}

// checkPods finds a workload that lacks pods.
func (e *examination) checkPods(component installed.Component) {
	if p := e.programs[component]; p.workload != nil && p.have < p.wanted {
		e.fault(component, answer.ProblemPodsMissing, fmt.Sprintf("%s lacks %d of its %s.", p.workload, p.wanted-p.have, words.Count(p.wanted, "pod")),
			answer.Step{Text: "See why.", Command: e.Kubectl(p.workload.Namespace, "headroom", "why", p.workload.String())})
	}
}

// checkPolicy finds that the admission policy which limits a program's rights is not in force.
func (e *examination) checkPolicy(ctx context.Context, component installed.Component, consequence string) {
	api, name := e.AdmissionregistrationV1(), "headroom-"+string(component)
	const effect = "the limits on Headroom's own rights are not checked"
	policy, policyKnown := source.Get(ctx, e.Cluster, source.Read{Resource: "validatingadmissionpolicies", Effect: effect}, api.ValidatingAdmissionPolicies().Get, name)
	binding, bindingKnown := source.Get(ctx, e.Cluster, source.Read{Resource: "validatingadmissionpolicybindings", Effect: effect}, api.ValidatingAdmissionPolicyBindings().Get, name)
	if policyKnown && policy == nil || bindingKnown && binding == nil {
		e.fault(component, answer.ProblemObjectMissing, "The admission policy "+name+" or its binding is missing, so "+consequence+".", reapply)
	}
}

// readiness is empty for a program that has no Deployment.
func (p *program) readiness() string {
	if p.workload == nil {
		return ""
	}
	return fmt.Sprintf("%d of %d ready in %s; ", p.have, p.wanted, p.workload.Namespace)
}

// logs is a step that shows a workload's log, if there is a workload.
func (e *examination) logs(p *program) []answer.Step {
	if p.workload == nil {
		return nil
	}
	return []answer.Step{{Text: "Read its log.", Command: e.Kubectl(p.workload.Namespace, "logs", p.workload.String())}}
}
