package workloads

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/guard/room"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/simulate"
	"headroom.internal/headroom/internal/state/preview"
)

// reviewRoom judges a change that quota lets finish by what the nodes will make of it. A failure lets it pass.
func (k *Check) reviewRoom(ctx context.Context, request *admissionv1.AdmissionRequest, c change, limits quota.Rules) server.Answer {
	if k.Room == nil || c.before == nil || !rollout.StartsRollout(c.before, c.after) {
		return server.Answer{Result: server.Passed}
	}
	forecast, doubt, err := k.forecastRoom(ctx, request.Namespace, c, limits)
	if err != nil {
		klog.FromContext(ctx).Error(err, "The room for a rollout was not judged", "kind", c.after.ShownKind(), "workload", klog.KRef(request.Namespace, c.after.Name))
		return server.Answer{Result: server.Failed}
	}
	return k.answer(ctx, request, c, byRoom, forecast, doubt)
}

// forecastRoom goes by an estimate of the new pod, and pays for a dry run only where that gets stuck.
// If the forecast is a loss that would be denied but is not proven, doubt says why.
func (k *Check) forecastRoom(ctx context.Context, namespace string, c change, limits quota.Rules) (forecast rollout.Forecast, doubt, err error) {
	finishes := rollout.Forecast{Outcome: rollout.Finishes}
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
	request.Grows = room.Grows(c.before.Template, c.after.Template, request.Model, members.Samples)
	if surges := c.after.MaxUnavailable(max(1, int64(c.after.Replicas))) == 0; !request.Grows && !surges {
		return finishes, nil, nil
	}
	course, err := k.Room.Forecast(ctx, request)
	if err != nil || course.Outcome == rollout.Finishes {
		return finishes, nil, err
	}

	estimated := course
	if request.Model, doubt = preview.Take(ctx, k.Client, subject, state).Next(); !preview.Failed(doubt) {
		if course, err = k.Room.Forecast(ctx, request); err != nil || course.Outcome == rollout.Finishes {
			return finishes, nil, err
		}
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
	// Under OnDelete the update itself deletes nothing, but an operator that owns the workload will.
	deletes := !course.OnDelete || metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: c.owners}) != nil
	course.Avoidable = course.Certain && deletes && !members.Rollback
	return course.Forecast, doubt, nil
}
