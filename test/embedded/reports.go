package embedded

import (
	"encoding/json"
	"net/http"
	"path"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/objects"
)

// ServeReports answers one scheduler's requests for NodeFacts and their agents' Leases. Its watch gets the updates,
// which may be nil.
func ServeReports(facts []*v1alpha1.NodeFacts, updates <-chan *v1alpha1.NodeFacts) http.HandlerFunc {
	factsList := v1alpha1.NodeFactsList{TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.SchemeGroupVersion.String(), Kind: "NodeFactsList"}}
	leases := coordinationv1.LeaseList{TypeMeta: metav1.TypeMeta{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "LeaseList"}}
	for _, f := range facts {
		factsList.Items = append(factsList.Items, *f.DeepCopy())
		lease := objects.AgentLease(f.Name)
		*lease.Spec.LeaseDurationSeconds = 24 * 3600
		leases.Items = append(leases.Items, *lease)
	}
	return func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		query := request.URL.Query()
		switch resource := path.Base(request.URL.Path); {
		case resource != "nodefacts" && resource != "leases", query.Has("sendInitialEvents"):
			http.NotFound(w, request)
		case query.Has("watch") && resource == "leases":
			stream(w, request, nil)
		case query.Has("watch"):
			stream(w, request, updates)
		case resource == "leases":
			_ = json.NewEncoder(w).Encode(leases)
		default:
			_ = json.NewEncoder(w).Encode(factsList)
		}
	}
}

func stream(w http.ResponseWriter, request *http.Request, updates <-chan *v1alpha1.NodeFacts) {
	for {
		w.(http.Flusher).Flush()
		select {
		case <-request.Context().Done():
			return
		case facts := <-updates:
			_ = json.NewEncoder(w).Encode(metav1.WatchEvent{Type: string(watch.Modified), Object: runtime.RawExtension{Object: facts}})
		}
	}
}
