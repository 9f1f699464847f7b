package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// errUnreadable is for an object whose pods its description cannot tell. That is no fault of the guard's.
var errUnreadable = errors.New("its pods cannot be told")

// ReviewCustom is the validating webhook for the custom resources that have a description. All that it knows of one
// is in the request, so it needs no right to read them, and does not notice whether their CRD exists.
func (k *Check) ReviewCustom(ctx context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	passed := server.Answer{Result: server.Passed}
	limits := k.caches.limits(request.Namespace)
	if limits.Unlimited() && !mayReplacePods(request) {
		return passed, nil
	}
	changes, err := k.readCustom(request)
	if errors.Is(err, errUnreadable) {
		klog.FromContext(ctx).V(2).Info("A custom resource was not judged", "resource", request.Resource, "object", klog.KRef(request.Namespace, request.Name), "err", err)
		return passed, nil
	}
	if len(changes) > 0 {
		k.addDeviceTemplates(ctx, request.Namespace, &limits)
	}
	ofQuota, ofRoom := passed, passed
	for _, c := range changes {
		state := k.stateFor(request.Namespace, limits, c)
		pods := slices.DeleteFunc(slices.Clone(state.Pods), func(pod *rollout.Pod) bool { return pod.DeletionTimestamp != nil })
		if c.before != nil && c.before.Replicas > 0 && len(pods) == 0 {
			// Its pods belong to something in between, such as a StatefulSet, whose own change is judged.
			continue
		}
		// With two sets changing, one may free what the other needs, in an order that no description gives.
		c.certain = len(changes) == 1 && c.surelyReplaces(pods)
		underQuota := rollout.Forecast{Outcome: rollout.Finishes}
		if !limits.Unlimited() && ofQuota.Result == server.Passed {
			var doubt error
			if underQuota, doubt = k.forecast(ctx, request.Namespace, c, limits); underQuota.Outcome == rollout.Finishes {
				limits.Quotas = rollout.Leaves(c.before, c.after, state)
			} else if ofQuota = k.answer(ctx, request, c, byQuota, underQuota, doubt); ofQuota.Result == server.Denied {
				return ofQuota, nil
			}
		}
		// Each set's room is judged alone, so none is where another shrinks and may free it.
		if ofRoom.Result == server.Passed && (len(changes) == 1 || changes[0].growth() >= 0) {
			ofRoom = k.reviewRoom(ctx, request, c, limits, underQuota)
		}
	}
	return worse(ofQuota, ofRoom), err
}

// surelyReplaces tells whether the operator is sure to start on the pods at once. An operator may apply other
// changes than one of size in place, and may wait while a pod is missing or down.
func (c change) surelyReplaces(pods []*rollout.Pod) bool {
	return c.set.Certain && c.before != nil && c.after.Plan.Strategy == workload.Rolling && len(pods) == int(c.before.Replicas) &&
		!slices.ContainsFunc(pods, func(pod *rollout.Pod) bool {
			return pod.Owner != c.before.UID || !pod.Running() || c.after.Sized(pod.Pod)
		})
}

// stateFor leaves out the pods of a custom resource's other sets.
func (k *Check) stateFor(namespace string, limits quota.Rules, c change) rollout.State {
	state := k.caches.state(namespace, limits, c.after)
	if c.set != nil {
		state.Pods = slices.DeleteFunc(state.Pods, func(pod *rollout.Pod) bool {
			// A pod of another namespace can name this object as its owner.
			return pod.Namespace != namespace || pod.DeletionTimestamp == nil && !c.set.Selects(pod.Pod)
		})
	}
	return state
}

// readCustom returns a change for each set of pods that the request alters, those that shrink first.
func (k *Check) readCustom(request *admissionv1.AdmissionRequest) (changes []change, err error) {
	object, after, err := k.readSets(request.Object)
	if err != nil || object.GetDeletionTimestamp() != nil {
		return nil, err
	}
	common := change{owners: object.GetOwnerReferences(), newToken: object.GetAnnotations()[names.ForceAnnotation]}
	var before []*kinds.Set
	if request.Operation == admissionv1.Update {
		if object, before, err = k.readSets(request.OldObject); err != nil {
			return nil, err
		}
		common.oldToken = object.GetAnnotations()[names.ForceAnnotation]
	}
	kinds.Couple(before, after)
	emptied, _ := kinds.Dropped(before, after)
	after = append(after, emptied...)
	pods := k.caches.owned.of([]string{string(object.GetUID())})
	for _, set := range after {
		c, old := common, kinds.Named(before, set.Part)
		c.set, c.after = set, set.Workload
		if old != nil {
			c.before = old.Workload
			if i := slices.IndexFunc(pods, func(pod *rollout.Pod) bool { return set.Selects(pod.Pod) }); i >= 0 {
				old.Resemble(pods[i].Pod)
				set.Resemble(pods[i].Pod)
			}
		}
		if old == nil || rollout.Matters(c.before, c.after) {
			changes = append(changes, c)
		}
	}
	slices.SortStableFunc(changes, func(a, b change) int { return cmp.Compare(a.growth(), b.growth()) })
	return changes, nil
}

func (c change) growth() int32 {
	if c.before == nil {
		return c.after.Replicas
	}
	return c.after.Replicas - c.before.Replicas
}

func (k *Check) readSets(raw runtime.RawExtension) (*unstructured.Unstructured, []*kinds.Set, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(raw.Raw); err != nil {
		return nil, nil, errors.New("the request holds no object with a kind")
	}
	description := k.Kinds.Describe(object.GroupVersionKind())
	if description == nil {
		return nil, nil, fmt.Errorf("%s has no description; see --kinds", object.GroupVersionKind())
	}
	sets, err := description.Read(object)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", errUnreadable, err)
	}
	return object, sets, nil
}
