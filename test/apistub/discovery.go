package apistub

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/restmapper"

	"headroom.internal/headroom/internal/cli/replay"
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
	switch kind.Kind {
	case "NodeFacts":
		return kind.GroupVersion().WithResource("nodefacts")
	case "NetworkAttachmentDefinition":
		return kind.GroupVersion().WithResource("network-attachment-definitions")
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	return plural
}

// Mapper knows the kinds that are served when it is first asked.
func (s *Server) Mapper() meta.RESTMapper {
	return restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(s.Config())))
}

func (s *Server) serve(kind schema.GroupVersionKind) *replay.Collection {
	resource := resourceOf(kind)
	s.collections[resource] = s.reads.Serve(metav1.APIResource{Group: kind.Group, Version: kind.Version, Name: resource.Resource,
		SingularName: strings.ToLower(kind.Kind), Kind: kind.Kind, Namespaced: namespaced(kind), Verbs: []string{"get", "list", "delete"}})
	return s.collections[resource]
}
