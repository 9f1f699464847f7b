package fit

import (
	"fmt"
	"iter"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/controller/daemon"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"headroom.internal/headroom/internal/model/workload"
)

// replica is one of the pods that a workload wants.
type replica struct {
	pod *v1.Pod
	// claims are those that its controller makes for it.
	claims []*v1.PersistentVolumeClaim
	// placed marks a pod that has its node already.
	placed bool
}

// replicas returns how many pods the workload wants, and yields them. Except for a DaemonSet it goes on past that number.
func (p *plan) replicas(nodes []*v1.Node) (wanted int, all iter.Seq[replica]) {
	bound := slices.DeleteFunc(slices.Clone(p.current), func(pod *v1.Pod) bool { return pod.Spec.NodeName == "" })
	switch object := p.Object.(type) {
	case *appsv1.DaemonSet:
		daemons := p.daemons(object, nodes, bound)
		return len(daemons), slices.Values(daemons)
	case *appsv1.StatefulSet:
		return int(p.Replicas), p.ordinals(object, bound)
	}
	return int(p.Replicas), func(yield func(replica) bool) {
		for i := 0; ; i++ {
			next := replica{pod: p.named(i)}
			if i < len(bound) {
				next = replica{pod: bound[i], placed: true}
			} else if p.Set != nil {
				p.giveOperatedClaims(&next, i-len(bound))
			}
			if !yield(next) {
				return
			}
		}
	}
}

// named is a shallow copy of the model.
func (p *plan) named(i int) *v1.Pod {
	pod := *p.model
	pod.Name = fmt.Sprint(p.Name, "-", i)
	if p.Set != nil {
		// Its claims are named after it, and must not be those of another set.
		pod.Name = fmt.Sprint(p.Ref.Kind, "-", p.Set.Part, "-", pod.Name)
	}
	return &pod
}

func (p *plan) ordinals(set *appsv1.StatefulSet, bound []*v1.Pod) iter.Seq[replica] {
	byName := map[string]*v1.Pod{}
	for _, pod := range bound {
		byName[pod.Name] = pod
	}
	first := 0
	if set.Spec.Ordinals != nil {
		first = int(set.Spec.Ordinals.Start)
	}
	return func(yield func(replica) bool) {
		for ordinal := first; ; ordinal++ {
			next := replica{pod: p.named(ordinal)}
			if pod := byName[next.pod.Name]; pod != nil {
				next = replica{pod: pod, placed: true}
			} else {
				next.pod.Labels = labels.Merge(next.pod.Labels, labels.Set{appsv1.StatefulSetPodNameLabel: next.pod.Name, appsv1.PodIndexLabel: fmt.Sprint(ordinal)})
				p.giveClaims(&next)
			}
			if !yield(next) {
				return
			}
		}
	}
}

// giveClaims gives a new replica a claim from each of the workload's templates.
func (p *plan) giveClaims(r *replica) {
	r.pod.Spec.Volumes = p.Volumes(r.pod.Spec.Volumes, r.pod.Name)
	for _, template := range p.Claims {
		meta := metav1.ObjectMeta{Namespace: p.Ref.Namespace, Name: workload.ClaimName(&template, r.pod.Name), Annotations: template.Annotations}
		r.claims = append(r.claims, &v1.PersistentVolumeClaim{ObjectMeta: meta, Spec: template.Spec})
	}
}

func (p *plan) daemons(set *appsv1.DaemonSet, nodes []*v1.Node, bound []*v1.Pod) (daemons []replica) {
	byNode := map[string]*v1.Pod{}
	for _, pod := range bound {
		byNode[pod.Spec.NodeName] = pod
	}
	for i, node := range nodes {
		starts, stays := daemon.NodeShouldRunDaemonPod(klog.Logger{}, node, set)
		if pod := byNode[node.Name]; pod != nil && stays {
			daemons = append(daemons, replica{pod: pod, placed: true})
		} else if starts {
			pod := p.named(i)
			pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pod.Spec.Affinity.DeepCopy(), node.Name)
			daemons = append(daemons, replica{pod: pod})
		}
	}
	return daemons
}
