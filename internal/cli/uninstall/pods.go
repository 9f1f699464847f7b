package uninstall

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/admission"
)

// family is the pods of one controller that name Headroom, or one such pod that has no controller.
type family struct {
	head       answer.Ref
	bare       bool
	waiting    []string
	handedOver bool
}

// pods finds the operators' objects that make pods for Headroom, and then the pods that wait for it.
func (s search) pods(ctx context.Context) []answer.Dependent {
	var operators, waiting []answer.Dependent
	for _, f := range s.families(ctx) {
		if !f.bare && !hasTemplate(f.head) {
			operators = append(operators, s.operatorObject(ctx, f.head)...)
		}
		if len(f.waiting) > 0 {
			waiting = append(waiting, s.waitingPods(f))
		}
	}
	return append(operators, waiting...)
}

func (s search) families(ctx context.Context) (families []*family) {
	byHead := map[answer.Ref]*family{}
	for _, profile := range sets.List(s.profiles) {
		named := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.schedulerName", profile).String()}
		source.Each(ctx, s.Cluster, source.Read{Resource: "pods"}, s.CoreV1().Pods("").List, named, func(pod *v1.Pod) {
			if pod.DeletionTimestamp != nil || podutil.IsPodTerminal(pod) {
				return
			}
			head, owner := answer.PodRef(pod), metav1.GetControllerOfNoCopy(pod)
			// Anyone can write any text into a reference, and no object could have such a name.
			bare := owner == nil || !words.PlainName(owner.Name) || !words.PlainName(owner.Kind)
			if !bare {
				head = ownerRef(pod.Namespace, owner)
			}
			f := byHead[head]
			if f == nil {
				f = &family{head: head, bare: bare}
				byHead[head], families = f, append(families, f)
			}
			if pod.Spec.NodeName == "" {
				f.waiting, f.handedOver = append(f.waiting, pod.Name), f.handedOver || admission.PinnedTo(pod) != ""
			}
		})
	}
	return families
}

func (s search) waitingPods(f *family) answer.Dependent {
	namespace := f.head.Namespace
	d := answer.Dependent{Object: f.head, Cause: answer.DependsByWaiting, Steps: []answer.Step{{
		Text: "Make room, so that Headroom places " + words.Agree(len(f.waiting), "it", "them") + ".", Command: s.Kubectl(namespace, "headroom", "why", f.waiting[0]),
	}}}
	if f.bare {
		file := namespace + "." + f.head.Name + ".yaml"
		d.Summary = "It waits for Headroom, and has no controller that would replace it."
		d.Steps = append(d.Steps,
			answer.Step{Text: "Or save it, and remove schedulerName from the file.", Command: s.Kubectl(namespace, "get", f.head.String(), "-o", "yaml") + " > " + words.Command(file)},
			answer.Step{Text: "Then create it again from that file.", Command: s.Kubectl("", "replace", "--force", "-f", file)})
		return d
	}
	d.Summary = fmt.Sprintf("%s of it %s for Headroom: %s.", words.Count(len(f.waiting), "pod"), words.Agree(len(f.waiting), "waits", "wait"), words.AFew(f.waiting))
	replace := answer.Step{
		Text:    "Or, after the steps above, delete what still waits, so that the controller replaces it.",
		Command: s.Kubectl(namespace, slices.Concat([]string{"delete", "pod", "--ignore-not-found"}, f.waiting)...),
	}
	switch {
	case f.head.Kind == "Job":
		replace.Risk = "A deleted pod counts against the Job's backoffLimit."
	case !hasTemplate(f.head):
		replace.Risk = "Not every operator replaces a deleted pod."
	}
	if f.handedOver {
		d.Steps = append(d.Steps, answer.Step{
			Text:    "Or stop the guard from handing over this namespace's pinned pods, and take the next step.",
			Command: s.Kubectl("", "label", "--overwrite", "namespace", namespace, names.GuardLabel+"=off"),
			Risk:    "Until the node has room, its kubelet rejects each replacement.",
		})
	}
	d.Steps = append(d.Steps, replace)
	return d
}

// operatorObject looks into a controller of an unknown kind. If it does not name Headroom, the guard gave us its pods.
func (s search) operatorObject(ctx context.Context, ref answer.Ref) []answer.Dependent {
	d := answer.Dependent{Object: ref, Cause: answer.DependsByTemplate}
	switch spec, err := s.specOf(ctx, ref); {
	case apierrors.IsNotFound(err), apierrors.IsMethodNotSupported(err), meta.IsNoMatchError(err), err == nil && !s.namesHeadroom(spec):
		return nil
	case err == nil:
		d.Summary = "It has a schedulerName that is Headroom's."
		d.Steps = []answer.Step{{Text: "Remove that field, here and in whatever this object is applied from.", Command: s.Kubectl(ref.Namespace, "edit", ref.String())}}
	default:
		d.Summary = fmt.Sprintf("Its pods name Headroom, and its next ones may too. It could not be read: %v.", err)
		d.Steps = []answer.Step{{Text: "Run this as a user who may read it.", Command: s.Kubectl("", "headroom", "uninstall")}}
	}
	return []answer.Dependent{d}
}

func (s search) specOf(ctx context.Context, ref answer.Ref) (any, error) {
	mapping, err := s.Mapper.RESTMapping(schema.GroupKind{Group: ref.Group, Kind: ref.Kind})
	if err != nil {
		return nil, err
	}
	client, err := s.Dynamic()
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		ref.Namespace = ""
	}
	object, err := client.Resource(mapping.Resource).Namespace(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return object.Object["spec"], nil
}

// namesHeadroom looks for a schedulerName at any depth of decoded JSON.
func (s search) namesHeadroom(value any) bool {
	switch value := value.(type) {
	case []any:
		return slices.ContainsFunc(value, s.namesHeadroom)
	case map[string]any:
		name, _ := value["schedulerName"].(string)
		return s.profiles.Has(name) || s.namesHeadroom(slices.Collect(maps.Values(value)))
	}
	return false
}
