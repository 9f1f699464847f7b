// Package manifest reads what the user names, in files or in the cluster, as kubectl would.
package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	// These register each kind with its defaults.
	_ "k8s.io/kubernetes/pkg/apis/apps/install"
	_ "k8s.io/kubernetes/pkg/apis/batch/install"
	_ "k8s.io/kubernetes/pkg/apis/core/install"
	_ "k8s.io/kubernetes/pkg/apis/node/install"
	_ "k8s.io/kubernetes/pkg/apis/resource/install"
	_ "k8s.io/kubernetes/pkg/apis/scheduling/install"
	_ "k8s.io/kubernetes/pkg/apis/storage/install"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/words"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/multus"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

// Bundle is what one command was given.
type Bundle struct {
	Workloads []*Workload
	// Hooks are the workloads that Helm runs during an install or an upgrade, and that then end.
	Hooks []*Workload
	// Documents are all that would be sent to the API server, in order.
	Documents []Document
	// Namespace is where those go that name none. NamespaceEnforced tells that --namespace gave it.
	Namespace         string
	NamespaceEnforced bool
	// Nodes and Facts are planned, and not applied.
	Nodes []*v1.Node
	Facts []*v1alpha1.NodeFacts
	// Companions bear on the workloads: namespaces, quotas, LimitRanges, volumes, claims, classes and networks.
	Companions  []runtime.Object
	Autoscalers []Autoscaler
	Skipped     []answer.Ref
	Unexamined  []answer.Unexamined
	// Catalog is what the custom resources were read by.
	Catalog *kinds.Catalog
}

// bearing are the built-in kinds that bear on whether pods fit.
var bearing = map[string]struct {
	version     schema.GroupVersion
	clusterWide bool
}{
	"Pod":                   {version: v1.SchemeGroupVersion},
	"ReplicationController": {version: v1.SchemeGroupVersion},
	"Deployment":            {version: appsv1.SchemeGroupVersion},
	"StatefulSet":           {version: appsv1.SchemeGroupVersion},
	"DaemonSet":             {version: appsv1.SchemeGroupVersion},
	"ReplicaSet":            {version: appsv1.SchemeGroupVersion},
	"Job":                   {version: batchv1.SchemeGroupVersion},
	"CronJob":               {version: batchv1.SchemeGroupVersion},
	"ResourceQuota":         {version: v1.SchemeGroupVersion},
	"LimitRange":            {version: v1.SchemeGroupVersion},
	"PersistentVolumeClaim": {version: v1.SchemeGroupVersion},
	"ResourceClaim":         {version: resourcev1.SchemeGroupVersion},
	"ResourceClaimTemplate": {version: resourcev1.SchemeGroupVersion},
	"Namespace":             {v1.SchemeGroupVersion, true},
	"PersistentVolume":      {v1.SchemeGroupVersion, true},
	"StorageClass":          {storagev1.SchemeGroupVersion, true},
	"PriorityClass":         {schedulingv1.SchemeGroupVersion, true},
	"RuntimeClass":          {nodev1.SchemeGroupVersion, true},
}

// Fetch gets the one object that the arguments name: TYPE/NAME, or TYPE NAME.
func Fetch(connection genericclioptions.RESTClientGetter, namespace string, args []string) (*unstructured.Unstructured, error) {
	if named := len(args) == 1 && strings.Contains(args[0], "/") || len(args) == 2 && !strings.ContainsAny(args[0], "/,"); !named {
		return nil, errors.New("name one object as TYPE/NAME, such as deployment/web")
	}
	object, err := resource.NewBuilder(connection).Unstructured().NamespaceParam(namespace).DefaultNamespace().
		ResourceTypeOrNameArgs(false, args...).SingleResourceType().Do().Object()
	if err != nil {
		return nil, err
	}
	document, ok := object.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("%s is not one object", strings.Join(args, " "))
	}
	return document, nil
}

// RefOf names an object.
func RefOf(document *unstructured.Unstructured) answer.Ref {
	kind := document.GroupVersionKind()
	return answer.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: document.GetNamespace(), Name: document.GetName()}
}

// ErrNoWorkload is the one error with which Read returns a whole bundle.
var ErrNoWorkload = errors.New("found no Pod, Deployment, StatefulSet, DaemonSet, ReplicaSet, Job, CronJob or custom resource with pods")

// Read reads the files or, if there are arguments, the live object that they name. It reports every mistake at once.
func Read(connection genericclioptions.RESTClientGetter, catalog *kinds.Catalog, files resource.FilenameOptions, args []string) (*Bundle, error) {
	namespace, enforced, err := connection.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	b := &Bundle{Catalog: catalog, Namespace: namespace, NamespaceEnforced: enforced}
	if len(args) > 0 {
		document, err := Fetch(connection, namespace, args)
		if err != nil {
			return nil, err
		}
		if err = b.AddLive(document); err == nil && len(b.Workloads)+len(b.Unexamined) == 0 {
			err = fmt.Errorf("%s has no pod template; name a workload, such as one that it owns", RefOf(document))
		}
		return b, err
	}

	target := destination{namespace, enforced}
	err = resource.NewLocalBuilder().Unstructured().ContinueOnError().FilenameParam(false, &files).Do().
		Visit(func(info *resource.Info, err error) error {
			whole, ok := info.Object.(runtime.Unstructured)
			if err != nil || !ok {
				return err
			}
			var located []error
			for document := range flatten(whole) {
				for _, err := range b.addDocument(document, target) {
					located = append(located, fmt.Errorf("%s: %s: %w", info.Source, RefOf(document), err))
				}
			}
			return utilerrors.NewAggregate(located)
		})
	if err == nil && len(b.Workloads)+len(b.Hooks)+len(b.Unexamined)+len(b.Autoscalers) == 0 {
		err = fmt.Errorf("%w among the %s read", ErrNoWorkload, words.Count(len(b.Skipped)+len(b.Companions)+len(b.Nodes)+len(b.Facts), "object"))
	}
	return b, err
}

// AddLive adds an object that the cluster has, if it makes pods.
func (b *Bundle) AddLive(document *unstructured.Unstructured) error {
	kind := document.GroupVersionKind()
	if !BuiltIn(kind.Group) {
		_, err := b.addSets(document)
		return err
	}
	if bearing[kind.Kind].version != kind.GroupVersion() {
		return nil
	}
	object, _, err := decode(document)
	if err != nil {
		return err
	}
	if w := newWorkload(RefOf(document), object); w != nil {
		b.Workloads = append(b.Workloads, w)
	}
	return nil
}

// BuiltIn tells whether Kubernetes itself serves the group.
func BuiltIn(group string) bool { return scheme.Scheme.IsGroupRegistered(group) }

// ClusterWide is true of those kinds without a namespace that bear on whether pods fit.
func ClusterWide(kind schema.GroupVersionKind) bool {
	return bearing[kind.Kind].clusterWide && bearing[kind.Kind].version == kind.GroupVersion()
}

// destination is where kubectl would apply a document.
type destination struct {
	namespace string
	// enforced is set where --namespace was given.
	enforced bool
}

// settle gives the document its namespace, and checks that it has a name.
func (d destination) settle(document *unstructured.Unstructured, clusterWide bool) error {
	switch own := document.GetNamespace(); {
	case document.GetName() == "" && document.GetGenerateName() == "":
		return errors.New("metadata.name: Required value")
	case clusterWide:
		document.SetNamespace("")
	case own == "":
		document.SetNamespace(d.namespace)
	case d.enforced && own != d.namespace:
		return fmt.Errorf("metadata.namespace: is %q, but --namespace is %q", own, d.namespace)
	}
	return nil
}

func (b *Bundle) add(document *unstructured.Unstructured, target destination) []error {
	kind := document.GroupVersionKind()
	known, bears := bearing[kind.Kind]
	switch {
	case kind.Kind == "" || kind.Version == "":
		return []error{errors.New("needs an apiVersion and a kind")}
	case kind.GroupKind() == multus.Definition:
		return b.addNetwork(document, target)
	case strings.Contains(kind.Group, ".") && !BuiltIn(kind.Group):
		return b.addCustom(document, target)
	case kind.GroupKind() == autoscalerKind:
		return b.addAutoscaler(document, target)
	case bears && kind.GroupVersion() != known.version:
		return []error{fmt.Errorf("apiVersion: must be %s, not %q", known.version, document.GetAPIVersion())}
	case bears:
		return b.addBearing(document, target, known.clusterWide)
	case scheme.Scheme.Recognizes(kind):
		b.Skipped = append(b.Skipped, RefOf(document))
	case scheme.Scheme.IsVersionRegistered(kind.GroupVersion()):
		return []error{fmt.Errorf("kind: %s has no %q", kind.GroupVersion(), kind.Kind)}
	default:
		b.Leave(RefOf(document), fmt.Sprintf("the API %s is not known", kind.GroupVersion()))
	}
	return nil
}

// Leave records that an object was not judged. The reason continues a sentence.
func (b *Bundle) Leave(object answer.Ref, reason string) {
	b.Unexamined = append(b.Unexamined, answer.Unexamined{Object: object, Reason: reason})
}

func (b *Bundle) addBearing(document *unstructured.Unstructured, target destination, clusterWide bool) []error {
	object, unknown, err := decode(document)
	if err != nil {
		return []error{err}
	}
	if len(unknown) > 0 {
		return unknown
	}
	if err := target.settle(document, clusterWide); err != nil {
		return []error{err}
	}
	object.(metav1.Object).SetNamespace(document.GetNamespace())

	w := newWorkload(b.supersede(document), object)
	if w == nil {
		legacyscheme.Scheme.Default(object)
		b.Companions = append(b.Companions, object)
		return nil
	}
	b.Workloads = append(b.Workloads, w)
	return validate(object)
}

// supersede names a document, and drops its earlier versions: applied twice, an object ends as it was given last.
func (b *Bundle) supersede(document *unstructured.Unstructured) answer.Ref {
	ref := RefOf(document)
	if ref.Name == "" {
		ref.Name = document.GetGenerateName()
		return ref
	}
	b.Workloads = slices.DeleteFunc(b.Workloads, func(earlier *Workload) bool { return earlier.Ref == ref })
	return ref
}

// Scale sets the replicas of the bundle's one workload.
func (b *Bundle) Scale(replicas int32) error {
	if len(b.Workloads) != 1 {
		return fmt.Errorf("--replicas needs a single workload or set of pods, but there are %d", len(b.Workloads))
	}
	w := b.Workloads[0]
	if _, daemons := w.Object.(*appsv1.DaemonSet); daemons {
		return errors.New("--replicas does not apply to a DaemonSet, which has a pod for each node")
	}
	w.Replicas, w.InheritsReplicas, w.Scaled = replicas, false, true
	return nil
}
