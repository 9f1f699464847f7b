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
)

// Bundle is what one command was given.
type Bundle struct {
	Workloads []*Workload
	// Companions bear on the workloads: quotas, LimitRanges, volumes, claims and classes.
	Companions []runtime.Object
	Skipped    []answer.Ref
}

// kinds are those that bear on whether pods fit.
var kinds = map[string]struct {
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

// Read reads the files or, if there are arguments, the live object that they name. It reports every mistake at once.
func Read(connection genericclioptions.RESTClientGetter, files resource.FilenameOptions, args []string) (*Bundle, error) {
	namespace, enforced, err := connection.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, err
	}
	if len(args) > 0 {
		document, err := Fetch(connection, namespace, args)
		if err != nil {
			return nil, err
		}
		return live(document)
	}

	b := &Bundle{}
	err = resource.NewLocalBuilder().Unstructured().ContinueOnError().FilenameParam(false, &files).Flatten().Do().
		Visit(func(info *resource.Info, err error) error {
			document, ok := info.Object.(*unstructured.Unstructured)
			if err != nil || !ok {
				return err
			}
			var located []error
			for _, err := range b.add(document, namespace, enforced) {
				located = append(located, fmt.Errorf("%s: %s: %w", info.Source, RefOf(document), err))
			}
			return utilerrors.NewAggregate(located)
		})
	if err == nil && len(b.Workloads) == 0 {
		err = fmt.Errorf("found no Pod, Deployment, StatefulSet, DaemonSet, ReplicaSet, Job or CronJob among the %s read",
			words.Count(len(b.Skipped)+len(b.Companions), "object"))
	}
	return b, err
}

func live(document *unstructured.Unstructured) (*Bundle, error) {
	if kinds[document.GetKind()].version == document.GroupVersionKind().GroupVersion() {
		object, _, err := decode(document)
		if err != nil {
			return nil, err
		}
		if w := newWorkload(RefOf(document), object); w != nil {
			return &Bundle{Workloads: []*Workload{w}}, nil
		}
	}
	return nil, fmt.Errorf("%s has no pod template; name a workload, such as one that it owns", RefOf(document))
}

func (b *Bundle) add(document *unstructured.Unstructured, namespace string, enforced bool) []error {
	kind := document.GroupVersionKind()
	known, bears := kinds[kind.Kind]
	// Only a group with a dot in its name can be someone else's, or be unknown to us.
	builtIn := !strings.Contains(kind.Group, ".")
	if builtIn && !bears && legacyscheme.Scheme.IsVersionRegistered(kind.GroupVersion()) && !legacyscheme.Scheme.Recognizes(kind) {
		return []error{fmt.Errorf("kind: %s has no %q", kind.GroupVersion(), kind.Kind)}
	}
	if !bears || !builtIn && kind.Group != known.version.Group {
		b.Skipped = append(b.Skipped, RefOf(document))
		return nil
	}
	if kind.GroupVersion() != known.version {
		return []error{fmt.Errorf("apiVersion: must be %s, not %q", known.version, document.GetAPIVersion())}
	}
	object, unknown, err := decode(document)
	if err != nil {
		return []error{err}
	}
	if len(unknown) > 0 {
		return unknown
	}

	meta := object.(metav1.Object)
	switch own := meta.GetNamespace(); {
	case meta.GetName() == "" && meta.GetGenerateName() == "":
		return []error{errors.New("metadata.name: Required value")}
	case known.clusterWide:
		meta.SetNamespace("")
	case own == "":
		meta.SetNamespace(namespace)
	case enforced && own != namespace:
		return []error{fmt.Errorf("metadata.namespace: is %q, but --namespace is %q", own, namespace)}
	}
	ref := RefOf(document)
	ref.Namespace = meta.GetNamespace()
	if ref.Name == "" {
		ref.Name = meta.GetGenerateName()
	}

	w := newWorkload(ref, object)
	if w == nil {
		legacyscheme.Scheme.Default(object)
		b.Companions = append(b.Companions, object)
		return nil
	}
	// Applied twice, an object ends as it was given last.
	b.Workloads = slices.DeleteFunc(b.Workloads, func(earlier *Workload) bool { return earlier.Ref == ref && meta.GetName() != "" })
	b.Workloads = append(b.Workloads, w)
	return validate(object)
}

// Scale sets the replicas of the bundle's one workload.
func (b *Bundle) Scale(replicas int32) error {
	if len(b.Workloads) != 1 {
		return fmt.Errorf("--replicas needs a single workload, but there are %d", len(b.Workloads))
	}
	w := b.Workloads[0]
	if _, daemons := w.Object.(*appsv1.DaemonSet); daemons {
		return errors.New("--replicas does not apply to a DaemonSet, which has a pod for each node")
	}
	w.Replicas, w.InheritsReplicas = replicas, false
	return nil
}
