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
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Namespace is where an object goes that names none, and the namespace of the kubeconfig.
const Namespace = "team"

// Server is the stand-in. It is safe for concurrent use.
type Server struct {
	t   testing.TB
	url string

	mu       sync.Mutex
	kinds    []schema.GroupVersionKind
	objects  []*unstructured.Unstructured
	failures map[string]*apierrors.StatusError
	requests []string
}

// New serves the objects until the test ends.
func New(t testing.TB, objects ...runtime.Object) *Server {
	s := &Server{t: t, kinds: slices.Clone(builtIn), failures: map[string]*apierrors.StatusError{}}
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
		if !slices.Contains(s.kinds, kind) {
			s.kinds = append(s.kinds, kind)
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
		s.objects = append(s.objects, stored)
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

var paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, r.Method+" "+r.URL.Path)
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	answer, failure := s.answer(r)
	if failure != nil {
		status := failure.Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.WriteHeader(int(status.Code))
		answer = &status
	}
	_ = json.NewEncoder(w).Encode(answer) // The client may have gone.
}

func (s *Server) answer(r *http.Request) (runtime.Object, *apierrors.StatusError) {
	info, err := paths.NewRequestInfo(r)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	if !info.IsResourceRequest {
		return s.discover(r.URL.Path)
	}
	if failure := s.failures[info.Resource]; failure != nil {
		return nil, failure
	}
	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	k := slices.IndexFunc(s.kinds, func(kind schema.GroupVersionKind) bool {
		return resourceOf(kind) == resource.WithVersion(info.APIVersion)
	})
	if k < 0 {
		return nil, apierrors.NewNotFound(resource, "")
	}
	inScope := func(object *unstructured.Unstructured) bool {
		return object.GroupVersionKind() == s.kinds[k] && (info.Namespace == "" || !namespaced(s.kinds[k]) || info.Namespace == object.GetNamespace())
	}
	switch info.Verb {
	case "list":
		return s.list(r, s.kinds[k], inScope)
	case "get", "delete":
		i := slices.IndexFunc(s.objects, func(object *unstructured.Unstructured) bool { return inScope(object) && object.GetName() == info.Name })
		if i < 0 {
			return nil, apierrors.NewNotFound(resource, info.Name)
		}
		object := s.objects[i]
		var options metav1.DeleteOptions
		if _ = json.NewDecoder(r.Body).Decode(&options); info.Verb == "delete" && options.DryRun == nil {
			s.objects = slices.Delete(s.objects, i, i+1)
		}
		return object, nil
	}
	return nil, apierrors.NewMethodNotSupported(resource, info.Verb)
}

func (s *Server) list(r *http.Request, kind schema.GroupVersionKind, inScope func(*unstructured.Unstructured) bool) (runtime.Object, *apierrors.StatusError) {
	byField, fieldErr := fields.ParseSelector(r.FormValue("fieldSelector"))
	byLabel, labelErr := labels.Parse(r.FormValue("labelSelector"))
	if err := errors.Join(fieldErr, labelErr); err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	list.SetResourceVersion("1")
	for _, object := range s.objects {
		values := fields.Set{}
		for _, wanted := range byField.Requirements() {
			values[wanted.Field], _, _ = unstructured.NestedString(object.Object, strings.Split(wanted.Field, ".")...)
		}
		if inScope(object) && byField.Matches(values) && byLabel.Matches(labels.Set(object.GetLabels())) {
			list.Items = append(list.Items, *object)
		}
	}
	return list, nil
}
