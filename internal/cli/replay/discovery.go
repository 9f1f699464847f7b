package replay

import (
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (s *Server) discover(w http.ResponseWriter, path string) *apierrors.StatusError {
	switch path {
	case "/api":
		reply(w, http.StatusOK, metav1.APIVersions{Versions: []string{"v1"}})
		return nil
	case "/apis":
		reply(w, http.StatusOK, metav1.APIGroupList{Groups: s.groups()})
		return nil
	}
	list := metav1.APIResourceList{GroupVersion: strings.TrimPrefix(strings.TrimPrefix(path, "/apis/"), "/api/")}
	for _, c := range s.collections {
		if c.version().GroupVersion == list.GroupVersion {
			list.APIResources = append(list.APIResources, c.api)
		}
	}
	if len(list.APIResources) == 0 {
		return apierrors.NewNotFound(schema.GroupResource{}, path)
	}
	reply(w, http.StatusOK, list)
	return nil
}

func (s *Server) groups() (groups []metav1.APIGroup) {
	places := map[string]int{}
	for _, c := range s.collections {
		switch i, listed := places[c.api.Group]; {
		case c.api.Group == "":
		case !listed:
			places[c.api.Group] = len(groups)
			groups = append(groups, metav1.APIGroup{Name: c.api.Group, PreferredVersion: c.version(), Versions: []metav1.GroupVersionForDiscovery{c.version()}})
		case !slices.Contains(groups[i].Versions, c.version()):
			groups[i].Versions = append(groups[i].Versions, c.version())
		}
	}
	return groups
}

func (c *Collection) version() metav1.GroupVersionForDiscovery {
	return metav1.GroupVersionForDiscovery{GroupVersion: schema.GroupVersion{Group: c.api.Group, Version: c.api.Version}.String(), Version: c.api.Version}
}
