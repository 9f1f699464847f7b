// Package replay answers reads of a fixed set of objects as an API server would. It serves snapshots, and stands in
// for a cluster in tests.
package replay

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Server answers requests concurrently, but must not be changed meanwhile. The zero value serves nothing.
type Server struct {
	// Date, unless zero, is what the server's clock says in every response.
	Date time.Time
	// PageSize, unless zero, bounds how many objects a client that can read pages has to decode at once.
	PageSize int

	mu          sync.Mutex
	collections []*Collection
	byResource  map[schema.GroupVersionResource]*Collection
}

// Serve returns the collection of a resource, which starts empty. The first version of a group is its preferred one.
func (s *Server) Serve(api metav1.APIResource) *Collection {
	resource := schema.GroupVersionResource{Group: api.Group, Version: api.Version, Resource: api.Name}
	if s.byResource == nil {
		s.byResource = map[schema.GroupVersionResource]*Collection{}
	}
	if s.byResource[resource] == nil {
		s.byResource[resource] = newCollection(api)
		s.collections = append(s.collections, s.byResource[resource])
	}
	return s.byResource[resource]
}

// RoundTrip answers within the process, with no socket.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	recorder := httptest.NewRecorder()
	s.ServeHTTP(recorder, r)
	return recorder.Result(), nil
}

var paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// Parse tells what a request asks for.
func Parse(r *http.Request) (*request.RequestInfo, error) { return paths.NewRequestInfo(r) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Date.IsZero() {
		w.Header().Set("Date", s.Date.UTC().Format(http.TimeFormat))
	}
	if failure := s.answer(w, r); failure != nil {
		Fail(w, failure)
	}
}

// Fail answers with an error.
func Fail(w http.ResponseWriter, failure *apierrors.StatusError) {
	status := failure.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	reply(w, int(status.Code), status)
}

func reply[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // The client may have gone.
}

func (s *Server) answer(w http.ResponseWriter, r *http.Request) *apierrors.StatusError {
	info, err := Parse(r)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	if !info.IsResourceRequest {
		return s.discover(w, r.URL.Path)
	}
	resource := schema.GroupResource{Group: info.APIGroup, Resource: info.Resource}
	c := s.byResource[resource.WithVersion(info.APIVersion)]
	switch {
	case info.Verb != "get" && info.Verb != "list":
		return apierrors.NewMethodNotSupported(resource, info.Verb)
	case c == nil:
		return apierrors.NewNotFound(resource, info.Name)
	case !c.api.Namespaced:
		info.Namespace = "" // The path of a Namespace has its name in that place.
	}
	if c.Lacks != nil && c.Lacks(info.Namespace) {
		return apierrors.NewForbidden(resource, info.Name, errors.New("the snapshot does not hold them"))
	}
	if info.Verb == "list" {
		return c.list(w, info.Namespace, r.URL.Query(), s.PageSize)
	}
	found := c.byName[key{info.Namespace, info.Name}]
	if found == nil {
		return apierrors.NewNotFound(resource, info.Name)
	}
	reply(w, http.StatusOK, found.content)
	return nil
}
