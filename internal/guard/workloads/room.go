package workloads

import (
	"context"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/guard/room"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/simulate"
	"headroom.internal/headroom/internal/state/preview"
)

// reviewRoom judges a change by what the nodes will make of it. A failure lets it pass.
func (k *Check) reviewRoom(ctx context.Context, request *admissionv1.AdmissionRequest, c change, limits quota.Rules, underQuota rollout.Forecast) server.Answer {
	if k.Room == nil || c.before == nil || !rollout.StartsRollout(c.before, c.after) {
		return server.Answer{Result: server.Passed}
	}
	forecast, doubt, err := k.forecastRoom(ctx, request, c, limits, underQuota)
	if err != nil {
		klog.FromContext(ctx).Error(err, "The room for a rollout was not judged", "kind", c.after.ShownKind(), "workload", klog.KRef(request.Namespace, c.after.Name))
		return server.Answer{Result: server.Failed}
	}
	return k.answer(ctx, request, c, byRoom, forecast, doubt)
}

// worse is the graver of the answers about quota and room. Unless that is a denial, it has the warnings of both.
func worse(ofQuota, ofRoom server.Answer) server.Answer {
	gravity := []server.Result{server.Passed, server.Warned, server.Failed, server.Forced, server.Denied}
	a := ofQuota
	if slices.Index(gravity, ofRoom.Result) > slices.Index(gravity, ofQuota.Result) {
		a = ofRoom
	}
	if a.Result != server.Denied {
		a.Warnings, a.Stalls = slices.Concat(ofRoom.Warnings, ofQuota.Warnings), ofRoom.Stalls || ofQuota.Stalls
	}
	return a
}

// steered tells whether admission may confine the new pod to fewer nodes than its template does. No estimate shows that.
func (c change) steered(old []*v1.Pod) bool {
	required := func(spec *v1.PodSpec) *v1.NodeSelector {
		// A DaemonSet's controller writes this for each pod.
		if c.after.Kind == workload.DaemonSet || spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
			return nil
		}
		return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	}
	declared := &c.before.Template.Spec
	return c.after.Template.Spec.RuntimeClassName != nil || slices.ContainsFunc(old, func(pod *v1.Pod) bool {
		return !maps.Equal(pod.Spec.NodeSelector, declared.NodeSelector) || !equality.Semantic.DeepEqual(required(&pod.Spec), required(declared))
	})
}

// forecastRoom goes by an estimate of the new pod, and pays for a dry run only where that gets stuck or the pod is steered.
// If the forecast is a loss that would be denied but is not proven, doubt says why.
func (k *Check) forecastRoom(ctx context.Context, review *admissionv1.AdmissionRequest, c change, limits quota.Rules, underQuota rollout.Forecast) (forecast rollout.Forecast, doubt, err error) {
	namespace, finishes := review.Namespace, rollout.Forecast{Outcome: rollout.Finishes}
	state := k.stateFor(namespace, limits, c)
	members := rollout.MembersOf(c.before, c.after, state)
	if len(members.Old) == 0 {
		return finishes, nil, nil
	}
	subject := preview.Subject{Namespace: namespace, Before: c.before, After: c.after}
	request := room.Request{
		Rollout:  simulate.Rollout{Workload: c.after, Current: members.Current, Old: members.Old},
		VolumeOf: func(claim string) string { return k.caches.volumeOf(namespace, claim) },
	}
	request.Model, _ = preview.Estimate(subject, state).Next()
	request.Grows = room.Grows(c.before.Template, c.after.Template, request.Model, members.Samples) ||
		c.after.Kind != workload.DaemonSet && k.Room.Displaces(request.Model, members.Old)
	if surges := c.after.MaxUnavailable(max(1, int64(c.after.Replicas))) == 0; !request.Grows && !surges {
		return finishes, nil, nil
	}
	// Dry runs cost their sender nothing, and a series of them would measure a node's free room.
	request.OwnPodsOnly = server.IsDryRun(review) && !k.MayTellRoom(namespace)
	course, err := k.Room.Forecast(ctx, request)
	if err != nil || course.Outcome == rollout.Finishes && !c.steered(members.Samples) {
		return finishes, nil, err
	}

	estimated := course
	if request.Model, doubt = preview.Take(ctx, k.Client, subject, state).Next(); !preview.Failed(doubt) {
		if course, err = k.Room.Forecast(ctx, request); err != nil || course.Outcome == rollout.Finishes {
			return finishes, nil, err
		}
	} else if course.Outcome == rollout.Finishes {
		return finishes, nil, nil
	} else if !course.Certain && (request.Model.Spec.NodeName != "" || len(schedutil.GetHostPorts(request.Model)) > 0) {
		// A policy may forbid these to the tenant, who must then not learn what others use there.
		return finishes, nil, nil
	}
	if c.set != nil {
		course.Name = c.set.Title()
		course.Doubt(!c.certain)
	}
	// The estimate has what was done to the running pods, which a dry run can miss.
	course.Doubt(!estimated.Certain)
	// Quota may stop the rollout before any old pod goes.
	course.Doubt(underQuota.Outcome == rollout.Stalls && underQuota.Pods-underQuota.Updated >= int64(len(members.Old)))
	// Under OnDelete the update itself deletes nothing, but an operator that owns the workload will.
	deletes := !course.OnDelete || metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: c.owners}) != nil
	course.Avoidable = course.Certain && deletes && !members.Rollback
	return course.Forecast, doubt, nil
}
