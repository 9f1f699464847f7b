// Package hold is what the plugins that hold pods have in common: arguments, modes, waking and metrics.
package hold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/wait"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/lessons"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/scheduler/metrics"
	"headroom.internal/headroom/internal/state/nodes"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

const (
	wakeInterval   = 100 * time.Millisecond
	censusInterval = time.Second
	// EventLimit is the most bytes that an Event's text may have.
	EventLimit = 1024
)

// Args are a plugin's arguments.
type Args[T any] interface {
	*T
	Validate(*field.Path) error
}

// ArgsOf returns valid arguments, which are the defaults if the profile gives none.
func ArgsOf[T any, P Args[T]](object runtime.Object) (P, error) {
	if object == nil {
		return new(T), nil
	}
	args, ok := object.(P)
	if !ok {
		return nil, fmt.Errorf("got arguments of type %T instead of %T; register the plugin through plugins.Options or plugins.Registry", object, args)
	}
	return args, args.Validate(field.NewPath("args"))
}

// Holder holds and wakes pods for one plugin of one profile.
type Holder struct {
	*Room
	Handle fwk.Handle

	plugin string
	// mode is the profile's, which a namespace's label overrides.
	mode       configv1.Mode
	namespaces corelisters.NamespaceLister
}

// New starts a Holder. A cluster autoscaler runs only the stock filters, so it cannot tell that a
// pod which a plugin keeps off nodes needs another; byNode marks such a plugin.
func New(ctx context.Context, handle fwk.Handle, plugin string, mode configv1.Mode, byNode bool) (*Holder, error) {
	metrics.Register()
	h := &Holder{Room: NewRoom(), Handle: handle, plugin: plugin, mode: cmp.Or(mode, configv1.Enforce)}
	if h.Off() {
		return h, nil
	}
	namespaces := handle.SharedInformerFactory().Core().V1().Namespaces()
	h.namespaces = namespaces.Lister()
	_, err := namespaces.Informer().AddEventHandler(nodes.Changes(func(before, after *v1.Namespace) {
		if after != nil && admission.ChosenMode(before) != admission.ChosenMode(after) {
			h.Retry(after.Name)
		}
	}))
	if err := errors.Join(err, onPlaced(ctx, handle, h.Leave)); err != nil {
		return nil, err
	}
	go wait.UntilWithContext(ctx, h.wake, wakeInterval)
	go h.publishCensus(ctx, byNode)
	return h, nil
}

func (h *Holder) wake(ctx context.Context) {
	if due := h.Due(time.Now()); len(due) > 0 {
		h.Handle.Activate(klog.FromContext(ctx), due)
	}
}

// Enforces tells whether the plugin holds the pods of a namespace. The empty one gives the profile's own mode.
func (h *Holder) Enforces(namespace string) bool {
	if h.namespaces == nil {
		return !h.Off()
	}
	object, _ := h.namespaces.Get(namespace) // Fails only on a name that is not there.
	return admission.ModeIn(object, h.mode) == configv1.Enforce
}

// Off tells whether the plugin does nothing.
func (h *Holder) Off() bool { return h.mode == configv1.Off }

// Waive records a hold that warn mode did not make.
func (h *Holder) Waive(ctx context.Context, pod *v1.Pod, reason string, why ...string) {
	metrics.WaivedHolds.WithLabelValues(h.plugin, reason).Inc()
	text := append(message.Sentences{h.plugin + " would have held the pod, but is in warn mode."}, why...)
	// The action names the plugin, because the recorder keeps only the first text of the Events that agree in it.
	h.Handle.EventRecorder().WithLogger(klog.FromContext(ctx)).Eventf(pod, nil, v1.EventTypeWarning, names.HoldWaived, h.plugin, "%s", text.Within(EventLimit))
}

// Skip ends a PreFilter that has nothing to check.
func (h *Holder) Skip(pod *v1.Pod) (*fwk.PreFilterResult, *fwk.Status) {
	h.Leave(pod.UID)
	return nil, fwk.NewStatus(fwk.Skip)
}

// Signature covers every field of a pod that a kubelet's admission reads.
func Signature(pod *v1.Pod) fwk.SignFragment {
	return fwk.SignFragment{Key: "headroom.AdmissionShape()", Value: lessons.Shape(pod)}
}
