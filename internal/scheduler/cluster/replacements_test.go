package cluster

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	appslisters "k8s.io/client-go/listers/apps/v1"
	"k8s.io/client-go/tools/cache"
)

func TestAnUpdateIsToldFromAScaleDownWhateverTheStatusLags(t *testing.T) {
	type replicas struct{ spec, status int32 }
	for name, c := range map[string]struct {
		desired string
		sets    []replicas
		want    bool
	}{
		"an update":                         {"1", []replicas{{0, 0}}, true},
		"an update, with a late status":     {"1", []replicas{{0, 1}}, true},
		"an update whose pod is being made": {"2", []replicas{{1, 2}, {1, 0}}, true},
		"an update that surged":             {"2", []replicas{{1, 2}, {1, 1}}, false},
		"a scale-down":                      {"2", []replicas{{2, 2}}, false},
		"a scale-down, with a late status":  {"2", []replicas{{2, 3}}, false},
		"a scale-down to nothing":           {"0", []replicas{{0, 1}}, false},
	} {
		store := cache.NewIndexer(cache.MetaNamespaceKeyFunc, cache.Indexers{cache.NamespaceIndex: cache.MetaNamespaceIndexFunc})
		for i, counts := range c.sets {
			if err := store.Add(&appsv1.ReplicaSet{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: "team", Name: fmt.Sprint("web-", i), Annotations: map[string]string{desiredReplicas: c.desired},
					OwnerReferences: []metav1.OwnerReference{{UID: "web", Controller: new(true)}},
				},
				Spec: appsv1.ReplicaSetSpec{Replicas: &counts.spec}, Status: appsv1.ReplicaSetStatus{Replicas: counts.status},
			}); err != nil {
				t.Fatal(err)
			}
		}
		if got := betweenRevisions(appslisters.NewReplicaSetLister(store).ReplicaSets("team"), "web-0"); got != c.want {
			t.Errorf("%s: a replacement is expected: %v", name, got)
		}
	}
}
