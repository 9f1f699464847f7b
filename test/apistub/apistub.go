// Package apistub serves a fixed set of objects as an API server would, for quick tests of code that only reads.
// It validates, defaults and controls nothing: tests of those belong on test/cluster.
package apistub

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"headroom.internal/headroom/internal/cli/replay"
)

// Namespace is where an object goes that names none, and the namespace of the kubeconfig.
const Namespace = "team"

// Server is the stand-in. It is safe for concurrent use.
type Server struct {
	t   testing.TB
	url string

	mu          sync.Mutex
	reads       replay.Server
	collections map[schema.GroupVersionResource]*replay.Collection
	failures    map[string]*apierrors.StatusError
	requests    []string
}

// New serves the objects until the test ends.
func New(t testing.TB, objects ...runtime.Object) *Server {
	s := &Server{t: t, collections: map[schema.GroupVersionResource]*replay.Collection{}, failures: map[string]*apierrors.StatusError{}}
	for _, kind := range builtIn {
		s.serve(kind)
	}
	server := httptest.NewServer(s)
	t.Cleanup(server.Close)
	s.url = server.URL
	s.Add(objects...)
	return s
}

// Add serves copies of more objects. An object that has no namespace or UID is given one first.
// One of a custom kind must carry its apiVersion and kind, which are served from then on.
func (s *Server) Add(objects ...runtime.Object) {
	s.t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, object := range objects {
		kind := object.GetObjectKind().GroupVersionKind()
		if kinds, _, err := scheme.Scheme.ObjectKinds(object); err == nil {
			kind = kinds[0]
		}
		meta := object.(metav1.Object)
		if meta.GetNamespace() == "" && namespaced(kind) {
			meta.SetNamespace(Namespace)
		}
		if meta.GetUID() == "" {
			meta.SetUID(types.UID(strings.Join([]string{kind.Kind, meta.GetNamespace(), meta.GetName()}, "-")))
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
		if err != nil {
			s.t.Fatal(err)
		}
		stored := &unstructured.Unstructured{Object: content}
		stored.SetGroupVersionKind(kind)
		stored.SetResourceVersion("1")
		text, err := stored.MarshalJSON()
		if err := errors.Join(err, s.serve(kind).Add(text)); err != nil {
			s.t.Fatal(err)
		}
	}
}

// Forbid answers 403 for some resources, such as "nodes".
func (s *Server) Forbid(resources ...string) {
	for _, resource := range resources {
		s.Fail(resource, apierrors.NewForbidden(schema.GroupResource{Resource: resource}, "", errors.New("not for this user")))
	}
}

// Fail answers every request for a resource with an error.
func (s *Server) Fail(resource string, err *apierrors.StatusError) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failures[resource] = err
}

// Requests are those made so far for a resource, each as a method and a path.
func (s *Server) Requests(resource string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r string) bool { return !slices.Contains(strings.Split(r, "/"), resource) })
}

// Config reaches the server.
func (s *Server) Config() *rest.Config { return &rest.Config{Host: s.url, QPS: -1} }

// Kubeconfig writes a kubeconfig that reaches the server, and returns its path.
func (s *Server) Kubeconfig() string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "kubeconfig")
	err := clientcmd.WriteToFile(clientcmdapi.Config{
		CurrentContext: "stub",
		Contexts:       map[string]*clientcmdapi.Context{"stub": {Cluster: "stub", Namespace: Namespace}},
		Clusters:       map[string]*clientcmdapi.Cluster{"stub": {Server: s.url}},
	}, path)
	if err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.Method+" "+r.URL.Path)
	switch info, err := replay.Parse(r); {
	case err == nil && s.failures[info.Resource] != nil:
		replay.Fail(w, s.failures[info.Resource])
	case err == nil && info.Verb == "delete":
		var options metav1.DeleteOptions
		_ = json.NewDecoder(r.Body).Decode(&options) // A deletion need not have any.
		r.Method = http.MethodGet
		s.reads.ServeHTTP(w, r)
		resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
		if collection := s.collections[resource]; collection != nil && options.DryRun == nil {
			collection.Remove(info.Namespace, info.Name)
		}
	default:
		s.reads.ServeHTTP(w, r)
	}
}
