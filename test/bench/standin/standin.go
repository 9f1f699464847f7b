// Package standin is an API server that only stores and streams objects, for benchmarks. It speaks HTTP/2 and protobuf as a
// real one does, so its clients do all their usual work, while it holds 150,000 pods in seconds and takes little CPU from them.
package standin

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"

	topologyv1alpha2 "github.com/k8stopologyawareschedwg/noderesourcetopology-api/pkg/apis/topology/v1alpha2"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
)

var (
	scheme = runtime.NewScheme()
	codecs = serializer.NewCodecFactory(scheme)
	kinds  = map[schema.GroupVersionResource]schema.GroupVersionKind{}
)

func init() {
	utilruntime.Must(clientscheme.AddToScheme(scheme))
	utilruntime.Must(topologyv1alpha2.AddToScheme(scheme))
	utilruntime.Must(v1alpha1.AddToScheme(scheme))
	for kind := range scheme.AllKnownTypes() {
		resource, _ := meta.UnsafeGuessKindToResource(kind)
		if kind.Kind == "NodeFacts" {
			resource = v1alpha1.NodeFactsResource
		}
		kinds[resource] = kind
	}
}

// Object is any API object.
type Object interface {
	metav1.Object
	runtime.Object
}

// Write is what a scheduler has done to a pod. Exactly one of the fields after Pod is set.
type Write struct {
	Pod         string
	BoundTo     string
	StatusPatch []byte
	Event       bool
}

// Server is safe for concurrent use.
type Server struct {
	// Writes has each binding, status patch and Event. The server itself stores none of them.
	Writes chan Write
	http   *httptest.Server

	mu          sync.Mutex
	version     int
	collections map[schema.GroupVersionKind]*collection
}

type collection struct {
	objects map[types.NamespacedName]Object
	// changedAt is the version of the latest change. No history is kept, so a watch cannot start before it.
	changedAt int
	watchers  map[*watcher]bool
}

// New starts a server on a free port of the loopback address.
func New() *Server {
	s := &Server{Writes: make(chan Write, 1<<14), version: 1, collections: map[schema.GroupVersionKind]*collection{}}
	s.http = httptest.NewUnstartedServer(http.HandlerFunc(s.serve))
	s.http.EnableHTTP2 = true
	s.http.StartTLS()
	return s
}

// Close ends all requests.
func (s *Server) Close() {
	s.http.CloseClientConnections()
	s.http.Close()
}

// Kubeconfig reaches the server.
func (s *Server) Kubeconfig() clientcmdapi.Config {
	return clientcmdapi.Config{
		CurrentContext: "stand-in",
		Contexts:       map[string]*clientcmdapi.Context{"stand-in": {Cluster: "stand-in"}},
		Clusters:       map[string]*clientcmdapi.Cluster{"stand-in": {Server: s.http.URL, InsecureSkipTLSVerify: true}},
	}
}

// Put creates or replaces an object, which nobody may change afterwards.
func (s *Server) Put(object Object) {
	kind := kindOf(object)
	object.GetObjectKind().SetGroupVersionKind(kind)
	s.mu.Lock()
	defer s.mu.Unlock()
	c, action := s.collection(kind), watch.Modified
	if c.objects[keyOf(object)] == nil {
		action = watch.Added
	}
	c.objects[keyOf(object)] = object
	s.announce(c, action, object)
}

// Delete removes a pod.
func (s *Server) Delete(pod *v1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.collection(kindOf(pod))
	delete(c.objects, keyOf(pod))
	s.announce(c, watch.Deleted, new(*pod))
}

func (s *Server) announce(c *collection, action watch.EventType, object Object) {
	s.version++
	c.changedAt = s.version
	object.SetResourceVersion(strconv.Itoa(s.version))
	for w := range c.watchers {
		w.offer(watch.Event{Type: action, Object: object})
	}
}

func (s *Server) collection(kind schema.GroupVersionKind) *collection {
	if s.collections[kind] == nil {
		s.collections[kind] = &collection{objects: map[types.NamespacedName]Object{}, watchers: map[*watcher]bool{}}
	}
	return s.collections[kind]
}

func kindOf(object runtime.Object) schema.GroupVersionKind {
	all, _, err := scheme.ObjectKinds(object)
	utilruntime.Must(err)
	return all[0]
}

func keyOf(object Object) types.NamespacedName {
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}
}
