package uninstall

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	jobutil "k8s.io/kubernetes/pkg/controller/job/util"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
)

const (
	dropScheduler         = `{"spec":{"template":{"spec":{"schedulerName":null}}}}`
	dropSchedulerFromCron = `{"spec":{"jobTemplate":` + dropScheduler + `}}`
)

// templates finds the built-in workloads that would make more pods for Headroom, even if they want none now.
func (s search) templates(ctx context.Context) (found []answer.Dependent) {
	listed := sets.New[types.UID]()
	add := func(group, kind string, object metav1.Object, scheduler string, step func(answer.Ref) answer.Step) {
		if !s.profiles.Has(scheduler) || object.GetDeletionTimestamp() != nil {
			return
		}
		ref := answer.Ref{Group: group, Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}
		summary := fmt.Sprintf("It makes pods with schedulerName: %s.", scheduler)
		if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
			summary += fmt.Sprintf(" It belongs to %s.", ownerRef(ref.Namespace, owner))
		}
		listed.Insert(object.GetUID())
		found = append(found, answer.Dependent{Object: ref, Cause: answer.DependsByTemplate, Summary: summary, Steps: []answer.Step{step(ref)}})
	}
	patch := func(patch, risk string) func(answer.Ref) answer.Step {
		return func(ref answer.Ref) answer.Step {
			return answer.Step{
				Text: "Remove that field, here and in whatever this object is applied from.", Risk: risk,
				Command: s.Kubectl(ref.Namespace, "patch", ref.String(), "--type=merge", "-p", patch),
			}
		}
	}
	advise := func(text string) func(answer.Ref) answer.Step {
		return func(answer.Ref) answer.Step { return answer.Step{Text: text} }
	}
	edit, roll := patch(dropScheduler, ""), patch(dropScheduler, "This starts a rollout.")

	s.EachWorkload(ctx, metav1.NamespaceAll, func(object source.Object) {
		switch w := object.(type) {
		case *appsv1.Deployment:
			add(appsv1.GroupName, "Deployment", w, w.Spec.Template.Spec.SchedulerName, roll)
		case *appsv1.DaemonSet:
			add(appsv1.GroupName, "DaemonSet", w, w.Spec.Template.Spec.SchedulerName, roll)
		case *appsv1.StatefulSet:
			if add(appsv1.GroupName, "StatefulSet", w, w.Spec.Template.Spec.SchedulerName, roll); !listed.Has(w.UID) {
				add(appsv1.GroupName, "StatefulSet", w, s.schedulerBelowPartition(ctx, w),
					advise("The pods below its partition still come from the last template. Lower the partition to 0, and let the rollout finish."))
			}
		case *appsv1.ReplicaSet:
			switch owner := metav1.GetControllerOfNoCopy(w); {
			case owner == nil:
				add(appsv1.GroupName, "ReplicaSet", w, w.Spec.Template.Spec.SchedulerName, edit)
			case !listed.Has(owner.UID) && ptr.Deref(w.Spec.Replicas, 1) > 0:
				add(appsv1.GroupName, "ReplicaSet", w, w.Spec.Template.Spec.SchedulerName,
					advise("Remove that field from its owner if it is still there, and let the rollout finish."))
			}
		case *batchv1.Job:
			if !jobutil.IsJobFinished(w) {
				add(batchv1.GroupName, "Job", w, w.Spec.Template.Spec.SchedulerName,
					advise("A Job's scheduler cannot be changed. Let it finish, or create it again without that field."))
			}
		}
	})
	source.Each(ctx, s.Cluster, source.Read{Resource: "cronjobs"}, s.BatchV1().CronJobs("").List, metav1.ListOptions{}, func(w *batchv1.CronJob) {
		add(batchv1.GroupName, "CronJob", w, w.Spec.JobTemplate.Spec.Template.Spec.SchedulerName, patch(dropSchedulerFromCron, ""))
	})
	source.Each(ctx, s.Cluster, source.Read{Resource: "replicationcontrollers"}, s.CoreV1().ReplicationControllers("").List, metav1.ListOptions{},
		func(w *v1.ReplicationController) {
			add("", "ReplicationController", w, ptr.Deref(w.Spec.Template, v1.PodTemplateSpec{}).Spec.SchedulerName, edit)
		})
	return found
}

// hasTemplate tells whether templates looks at an object's kind.
func hasTemplate(ref answer.Ref) bool {
	return slices.Contains([]string{"apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "/ReplicationController"},
		strings.Join([]string{ref.Group, ref.Kind}, "/"))
}

// schedulerBelowPartition is empty unless a partition keeps some of the pods on an earlier template.
func (s search) schedulerBelowPartition(ctx context.Context, set *appsv1.StatefulSet) string {
	update := set.Spec.UpdateStrategy.RollingUpdate
	if update == nil || ptr.Deref(update.Partition, 0) == 0 {
		return ""
	}
	revision, _ := source.Get(ctx, s.Cluster, source.Read{Resource: "controllerrevisions"}, s.AppsV1().ControllerRevisions(set.Namespace).Get, set.Status.CurrentRevision)
	var earlier appsv1.StatefulSet
	if revision == nil || json.Unmarshal(revision.Data.Raw, &earlier) != nil {
		return ""
	}
	return earlier.Spec.Template.Spec.SchedulerName
}

func ownerRef(namespace string, owner *metav1.OwnerReference) answer.Ref {
	return answer.Ref{Group: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group, Kind: owner.Kind, Namespace: namespace, Name: owner.Name}
}
