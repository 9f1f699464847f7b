package standin

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/apiserver/pkg/endpoints/request"

	"headroom.internal/headroom/internal/base/version"
)

var paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// eventsDiscovery makes a scheduler use the current Events API.
const eventsDiscovery = `{"kind":"APIResourceList","apiVersion":"v1","groupVersion":"events.k8s.io/v1"}`

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", runtime.ContentTypeJSON)
	info, err := paths.NewRequestInfo(r)
	if err != nil {
		fail(w, apierrors.NewBadRequest(err.Error()))
		return
	}
	resource := schema.GroupVersionResource{Group: info.APIGroup, Version: info.APIVersion, Resource: info.Resource}
	kind, known := kinds[resource]
	switch {
	case r.URL.Path == "/version":
		_ = json.NewEncoder(w).Encode(apiversion.Info{Major: "1", Minor: strings.Split(version.Kubernetes, ".")[1], GitVersion: version.Kubernetes})
	case r.URL.Path == "/apis/events.k8s.io/v1":
		fmt.Fprint(w, eventsDiscovery)
	case !known, info.Verb == "get":
		fail(w, apierrors.NewNotFound(resource.GroupResource(), info.Name))
	case info.Verb == "list", info.Verb == "watch":
		s.read(w, r, kind, info)
	default:
		s.write(w, r, kind, info)
	}
}

func (s *Server) write(w http.ResponseWriter, r *http.Request, kind schema.GroupVersionKind, info *request.RequestInfo) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return // The client has gone.
	}
	switch {
	case info.Subresource == "binding":
		var binding v1.Binding
		if err := runtime.DecodeInto(codecs.UniversalDeserializer(), body, &binding); err != nil {
			fail(w, apierrors.NewBadRequest(err.Error()))
			return
		}
		s.Writes <- Write{Pod: info.Name, BoundTo: binding.Target.Name}
		fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","status":"Success"}`)
	case kind.Kind == "Event" && info.Verb == "create":
		s.Writes <- Write{Event: true}
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(body)
	case info.Verb == "patch":
		if kind.Kind == "Pod" {
			s.Writes <- Write{Pod: info.Name, StatusPatch: body}
		}
		fmt.Fprintf(w, `{"kind":%q,"apiVersion":%q}`, kind.Kind, kind.GroupVersion())
	default:
		fail(w, apierrors.NewMethodNotSupported(schema.GroupResource{Resource: info.Resource}, info.Verb))
	}
}

func fail(w http.ResponseWriter, err *apierrors.StatusError) {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status)
}
