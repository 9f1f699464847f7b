package kinds

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/workload"
)

// replacedAnnotation makes a template differ from its earlier self, as a restart does.
const replacedAnnotation = names.Group + "/replaced"

// Couple edits every set that is replaced together with others, if the update changes or drops one of them.
func Couple(before, after []*Set) {
	changes := func(old *Set) bool {
		now := Named(after, old.Part)
		return old.Together && (now == nil || !equality.Semantic.DeepEqual(old.Template, now.Template))
	}
	if !slices.ContainsFunc(before, changes) {
		return
	}
	for _, set := range after {
		if set.Together {
			metav1.SetMetaDataAnnotation(&set.Template.ObjectMeta, replacedAnnotation, "true")
		}
	}
}

// Dropped returns the sets that an update removes from the object. Those whose pods go at once come back with no
// replicas. The pods of the others stay, for a while or for good.
func Dropped(before, after []*Set) (emptied, staying []*Set) {
	for _, old := range before {
		switch {
		case Named(after, old.Part) != nil:
		case old.Plan.Strategy == workload.Rolling && !old.CreatesFirst():
			set, w := *old, *old.Workload
			set.Workload, w.Replicas, w.Suspended = &w, 0, 0
			emptied = append(emptied, &set)
		default:
			staying = append(staying, old)
		}
	}
	return emptied, staying
}

// CreatesFirst tells whether new pods come before old ones go.
func (s *Set) CreatesFirst() bool { return s.Plan.Surge.String() != "0" }
