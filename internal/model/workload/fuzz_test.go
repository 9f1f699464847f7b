package workload

import (
	"encoding/json"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// The API server does not look into a ControllerRevision's data, so it may hold anything.
func FuzzRevisionData(f *testing.F) {
	for _, cpu := range []string{`"500m"`, `"1e-999999999"`, `1e-999999999`, `{}`} {
		f.Add([]byte(`{"spec":{"template":{"$patch":"replace","spec":{"containers":[{"name":"app","resources":{"limits":{"cpu":` + cpu + `}}}]}}}}`))
	}
	owner := []metav1.OwnerReference{{Kind: "StatefulSet", UID: "db", Controller: new(true)}}
	f.Fuzz(func(t *testing.T, data []byte) {
		got := RevisionOf(&appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{OwnerReferences: owner}, Data: runtime.RawExtension{Raw: data}})
		if got == nil {
			return
		}
		var patch struct {
			Spec struct{ Template v1.PodTemplateSpec }
		}
		if err := json.Unmarshal(data, &patch); err != nil {
			t.Fatalf("a revision was read from what is no template: %v", err)
		}
		want := RevisionOf(&appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{OwnerReferences: owner}, Spec: appsv1.ReplicaSetSpec{Template: patch.Spec.Template},
		})
		if got.Digest != want.Digest {
			t.Error("the same template is another revision in a ReplicaSet")
		}
	})
}
