package apistub

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"
)

// builtIn are the kinds that are served even while there is no such object.
var builtIn = []schema.GroupVersionKind{
	v1.SchemeGroupVersion.WithKind("Pod"),
	v1.SchemeGroupVersion.WithKind("Node"),
	v1.SchemeGroupVersion.WithKind("ConfigMap"),
	appsv1.SchemeGroupVersion.WithKind("Deployment"),
	appsv1.SchemeGroupVersion.WithKind("ReplicaSet"),
	appsv1.SchemeGroupVersion.WithKind("StatefulSet"),
	appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
	batchv1.SchemeGroupVersion.WithKind("Job"),
}

func namespaced(kind schema.GroupVersionKind) bool {
	return !slices.Contains([]string{"Node", "Namespace", "PersistentVolume", "StorageClass", "PriorityClass", "RuntimeClass", "DeviceClass",
		"ResourceSlice", "DeviceTaintRule", "NodeFacts", "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ClusterRole", "NodeResourceTopology"}, kind.Kind)
}

func resourceOf(kind schema.GroupVersionKind) schema.GroupVersionResource {
	if kind.Kind == "NodeFacts" {
		return kind.GroupVersion().WithResource("nodefacts")
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural
}

// Mapper knows the kinds that are served when it is first asked.
func (s *Server) Mapper() meta.RESTMapper {
	return restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(s.Config())))
}

func (s *Server) discover(path string) (runtime.Object, *apierrors.StatusError) {
	groups := &metav1.APIGroupList{}
	resources := &metav1.APIResourceList{GroupVersion: strings.TrimPrefix(strings.TrimPrefix(path, "/apis/"), "/api/")}
	for _, kind := range s.kinds {
		version := metav1.GroupVersionForDiscovery{GroupVersion: kind.GroupVersion().String(), Version: kind.Version}
		if kind.Group != "" && !slices.ContainsFunc(groups.Groups, func(g metav1.APIGroup) bool { return g.Name == kind.Group }) {
			groups.Groups = append(groups.Groups, metav1.APIGroup{Name: kind.Group, PreferredVersion: version, Versions: []metav1.GroupVersionForDiscovery{version}})
		}
		if version.GroupVersion == resources.GroupVersion {
			resources.APIResources = append(resources.APIResources, metav1.APIResource{Name: resourceOf(kind).Resource,
				SingularName: strings.ToLower(kind.Kind), Kind: kind.Kind, Namespaced: namespaced(kind), Verbs: []string{"get", "list", "delete"}})
		}
	}
	switch {
	case path == "/api":
		return &metav1.APIVersions{Versions: []string{"v1"}}, nil
	case path == "/apis":
		return groups, nil
	case len(resources.APIResources) > 0:
		return resources, nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{}, path)
}
