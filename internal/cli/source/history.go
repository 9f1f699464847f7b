package source

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	deploymentutil "k8s.io/kubernetes/pkg/controller/deployment/util"

	"headroom.internal/headroom/internal/base/quantities"
	"headroom.internal/headroom/internal/model/workload"
)

// Version is a template that a workload has had, with the number that "kubectl rollout history" gives it.
type Version struct {
	Number   int64
	Created  time.Time
	Template *v1.PodTemplateSpec
}

// History lists the versions of a Deployment, StatefulSet or DaemonSet, the latest first.
func (c *Cluster) History(ctx context.Context, w *Workload) (versions []Version) {
	for _, set := range w.ReplicaSets {
		if number, err := deploymentutil.Revision(set.Object); err == nil && number > 0 {
			versions = append(versions, Version{number, set.Object.GetCreationTimestamp().Time, set.Template})
		}
	}
	if w.Kind == workload.StatefulSet || w.Kind == workload.DaemonSet {
		read := Read{Resource: "controllerrevisions", Namespace: w.Object.GetNamespace(), Effect: "no rollback is suggested"}
		Each(ctx, c, read, c.AppsV1().ControllerRevisions(read.Namespace).List, metav1.ListOptions{}, func(revision *appsv1.ControllerRevision) {
			var patch struct {
				Spec struct{ Template v1.PodTemplateSpec }
			}
			if metav1.IsControlledBy(revision, w.Object) && quantities.Unmarshal(revision.Data.Raw, &patch) == nil {
				versions = append(versions, Version{revision.Revision, revision.CreationTimestamp.Time, &patch.Spec.Template})
			}
		})
	}
	slices.SortFunc(versions, func(a, b Version) int { return cmp.Compare(b.Number, a.Number) })
	return versions
}
