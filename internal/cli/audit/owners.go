package audit

import (
	"context"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
)

// owners finds the workload under which something is listed.
type owners struct {
	cluster *source.Cluster
	// ofPods has the pods that Events name and that still exist.
	ofPods map[types.UID]answer.Ref
	// workloads are by namespace and name, for the namespaces that needed them.
	workloads map[string]map[string][]*source.Workload
}

func newOwners(c *source.Cluster) owners {
	return owners{cluster: c, ofPods: map[types.UID]answer.Ref{}, workloads: map[string]map[string][]*source.Workload{}}
}

// top is the object's topmost owner, or else the object itself.
func (o owners) top(ctx context.Context, object metav1.Object, self answer.Ref) answer.Ref {
	if owner := o.cluster.TopOwner(ctx, object); owner != nil {
		return *owner
	}
	return self
}

func (o owners) ofPod(ctx context.Context, pod *v1.Pod) answer.Ref {
	return o.top(ctx, pod, answer.PodRef(pod))
}

func (o owners) ofWorkload(ctx context.Context, ref answer.Ref) answer.Ref {
	for _, w := range o.named(ctx, ref.Namespace, ref.Name) {
		if w.Ref() == ref {
			return o.top(ctx, w.Object, ref)
		}
	}
	return ref
}

// ofSubject finds the workload of what an Event is about. Of a pod that has gone only the name is left,
// which a controller starts with its own.
func (o owners) ofSubject(ctx context.Context, s subject) answer.Ref {
	self := answer.Ref{Group: s.GroupVersionKind().Group, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name}
	if s.Kind != "Pod" {
		return o.top(ctx, &metav1.ObjectMeta{Namespace: s.Namespace,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: s.APIVersion, Kind: s.Kind, Name: s.Name, UID: s.UID}}}, self)
	}
	if owner, exists := o.ofPods[s.UID]; exists {
		return owner
	}
	for name := s.Name; strings.Contains(name, "-"); {
		name = name[:strings.LastIndex(name, "-")]
		if named := o.named(ctx, s.Namespace, name); len(named) > 0 {
			return o.top(ctx, named[0].Object, named[0].Ref())
		}
	}
	// The workload has gone too. Its pods still belong together, or a loop would read as many single rejections.
	self.Name = generatedSuffix.ReplaceAllString(s.Name, "${1}*")
	return self
}

// generatedSuffix matches the five characters that the API server adds to a generateName, which it first cuts to 58.
var generatedSuffix = regexp.MustCompile(`(-|^.{58})[bcdfghjklmnpqrstvwxz2456789]{5}$`)

func (o owners) named(ctx context.Context, namespace, name string) []*source.Workload {
	if o.workloads[namespace] == nil {
		o.workloads[namespace] = map[string][]*source.Workload{}
		all, _ := o.cluster.Workloads(ctx, namespace)
		for _, w := range all {
			o.workloads[namespace][w.Name] = append(o.workloads[namespace][w.Name], w)
		}
	}
	return o.workloads[namespace][name]
}
