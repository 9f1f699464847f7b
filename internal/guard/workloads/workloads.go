// Package workloads denies an update that would take running pods away and then be stranded, by quota or for lack of room.
package workloads

import (
	"context"
	"errors"
	"fmt"

	admissionv1 "k8s.io/api/admission/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/guard/room"
	"headroom.internal/headroom/internal/guard/server"
	"headroom.internal/headroom/internal/model/kinds"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
)

// The reasons of Events.
const (
	reasonRefused = "UpdateRefused"
	reasonForced  = "UpdateForced"
)

// obstacle is what a forecast is about.
type obstacle struct {
	// reason is that of the Event for a warning, and foreseen starts the warning about a dry run that would be denied.
	reason, foreseen string
}

var (
	byQuota = obstacle{"QuotaTooSmall", "unless its limits are raised first, this update will be refused: "}
	byRoom  = obstacle{"NoRoomForUpdate", "this update will be refused: "}
)

// Config is what the check needs from the rest of the guard.
type Config struct {
	Client      kubernetes.Interface
	Pods, Nodes cache.SharedIndexInformer
	Events      record.EventRecorder
	// Room may be nil, and then only quota is judged.
	Room *room.Forecaster
	// MayTellRoom tells whether one more dry run in a namespace may be judged beside the pods of others. Room needs it.
	MayTellRoom func(namespace string) bool
	// Kinds describes the custom resources that are judged.
	Kinds *kinds.Catalog
	// WarnOnly tells whether a namespace is in warn mode.
	WarnOnly func(namespace string) bool
}

// Check judges changes to workloads.
type Check struct {
	Config
	caches *caches
}

// New must be called before the informers start.
func New(config Config) (*Check, error) {
	caches, err := newCaches(config.Client, config.Pods, config.Nodes)
	return &Check{Config: config, caches: caches}, err
}

// Start returns once the check's own caches are loaded, or ctx has ended.
func (k *Check) Start(ctx context.Context) { k.caches.start(ctx) }

// change is a request for a workload.
type change struct {
	// before is nil for a new workload.
	before, after *workload.Workload
	owners        []metav1.OwnerReference
	// oldToken and newToken are the force annotations before and after. An operator may drop one that its user put there.
	oldToken, newToken string
	// set is nil but for a custom resource, where it is the part that before and after are about.
	set *kinds.Set
	// certain is set where a custom resource's operator is sure to do as forecast.
	certain bool
}

// Review is the validating webhook.
func (k *Check) Review(ctx context.Context, request *admissionv1.AdmissionRequest) (server.Answer, error) {
	limits := k.caches.limits(request.Namespace)
	if limits.Unlimited() && !mayReplacePods(request) {
		return server.Answer{Result: server.Passed}, nil
	}
	c, err := k.readChange(request)
	if err != nil || c.after == nil || c.before != nil && !rollout.Matters(c.before, c.after) {
		return server.Answer{Result: server.Passed}, err
	}
	ofQuota, underQuota := server.Answer{Result: server.Passed}, rollout.Forecast{Outcome: rollout.Finishes}
	if !limits.Unlimited() {
		k.addDeviceTemplates(ctx, request.Namespace, &limits)
		var doubt error
		underQuota, doubt = k.forecast(ctx, request.Namespace, c, limits)
		if ofQuota = k.answer(ctx, request, c, byQuota, underQuota, doubt); ofQuota.Result == server.Denied {
			return ofQuota, nil
		}
	}
	return worse(ofQuota, k.reviewRoom(ctx, request, c, limits, underQuota)), nil
}

func mayReplacePods(request *admissionv1.AdmissionRequest) bool {
	return request.Operation == admissionv1.Update && request.SubResource == ""
}

// answer turns a forecast into a denial, a warning or neither.
func (k *Check) answer(ctx context.Context, request *admissionv1.AdmissionRequest, c change, by obstacle, forecast rollout.Forecast, doubt error) server.Answer {
	if forecast.Avoidable && doubt != nil {
		text := fmt.Sprintf("%v (not refused, since this could not be confirmed: %v)", forecast, doubt)
		return server.Answer{Result: server.Failed, Warnings: []string{text}, Stalls: true}
	}
	if forecast.Outcome == rollout.Finishes {
		if doubt != nil {
			return server.Warning(fmt.Sprintf("%s %s may be unable to replace its pods: %v", c.after.Kind, c.after.Name, doubt))
		}
		return server.Answer{Result: server.Passed}
	}

	a := server.Warning(forecast.String())
	a.Stalls = true
	if !forecast.Avoidable {
		// Neither an operator nor an autoscaler shows its user a warning.
		if len(c.owners) > 0 || request.SubResource == "scale" {
			k.record(request, c, by.reason, forecast.String())
		}
		return a
	}
	token := workload.Token(c.before, c.after)
	refusal := fmt.Sprintf("%v. To go ahead anyway, annotate the %s with %s=%s", forecast, c.after.ShownKind(), names.ForceAnnotation, token)
	switch {
	case c.oldToken == token || c.newToken == token:
		a.Result = server.Forced
		k.record(request, c, reasonForced, forecast.String())
	case k.WarnOnly(request.Namespace):
		if !server.IsDryRun(request) {
			text := fmt.Sprintf("The guard would have denied this update, but is in warn mode: %v.", forecast)
			klog.FromContext(ctx).Info("Warn mode let an update through", "kind", c.after.ShownKind(), "workload", klog.KRef(request.Namespace, c.after.Name), "message", text)
			k.record(request, c, names.UpdateWaived, text)
		}
	case server.IsDryRun(request):
		a = server.Warning(by.foreseen + refusal)
	default:
		a = server.Answer{Result: server.Denied, Denial: refusal}
		k.record(request, c, reasonRefused, refusal)
	}
	return a
}

// readChange leaves after nil if the request is about no workload that the guard knows.
func (k *Check) readChange(request *admissionv1.AdmissionRequest) (c change, err error) {
	if request.SubResource == "scale" {
		return k.readScale(request)
	}
	var meta metav1.Object
	if request.Operation == admissionv1.Update {
		if c.before, meta, err = readWorkload(request.OldObject); err != nil {
			return change{}, fmt.Errorf("oldObject: %w", err)
		}
		c.oldToken = meta.GetAnnotations()[names.ForceAnnotation]
	}
	if c.after, meta, err = readWorkload(request.Object); err != nil {
		return change{}, fmt.Errorf("object: %w", err)
	}
	c.owners, c.newToken = meta.GetOwnerReferences(), meta.GetAnnotations()[names.ForceAnnotation]
	if meta.GetDeletionTimestamp() != nil {
		return change{}, nil
	}
	return c, nil
}

func readWorkload(raw runtime.RawExtension) (*workload.Workload, metav1.Object, error) {
	object, kind, err := scheme.Codecs.UniversalDeserializer().Decode(raw.Raw, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	w := workload.Of(object)
	if w == nil {
		return nil, nil, fmt.Errorf("%v is no workload", kind)
	}
	return w, object.(metav1.Object), nil
}

// readScale takes the template, which a Scale lacks, from the cache.
func (k *Check) readScale(request *admissionv1.AdmissionRequest) (change, error) {
	var from, to autoscalingv1.Scale
	if err := errors.Join(json.Unmarshal(request.OldObject.Raw, &from), json.Unmarshal(request.Object.Raw, &to)); err != nil {
		return change{}, fmt.Errorf("reading the Scale: %w", err)
	}
	informer, known := k.caches.scalable[request.Resource.Resource]
	if !known {
		return change{}, fmt.Errorf("%q are no workloads", request.Resource.Resource)
	}
	cached := named[summary](informer, request.Namespace, request.Name)
	if cached == nil || cached.workload == nil {
		return change{}, nil
	}
	before, after := *cached.workload, *cached.workload
	before.Replicas, after.Replicas = from.Spec.Replicas, to.Spec.Replicas
	return change{before: &before, after: &after, owners: cached.OwnerReferences}, nil
}

// record puts the answer where an operator's user will find it: on the workload and on its owners.
func (k *Check) record(request *admissionv1.AdmissionRequest, c change, reason, message string) {
	if server.IsDryRun(request) {
		return
	}
	self := metav1.OwnerReference{
		APIVersion: request.Resource.Group + "/" + request.Resource.Version, Kind: string(c.after.ShownKind()), Name: c.after.Name, UID: c.after.UID,
	}
	for _, o := range append([]metav1.OwnerReference{self}, c.owners...) {
		subject := &v1.ObjectReference{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: request.Namespace, Name: o.Name, UID: o.UID}
		k.Events.Event(subject, v1.EventTypeWarning, reason, message)
	}
}
