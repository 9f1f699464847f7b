// Package metrics declares what the scheduler's plugins measure.
package metrics

import (
	"sync"

	"k8s.io/component-base/metrics"
	"k8s.io/component-base/metrics/legacyregistry"

	"headroom.internal/headroom/internal/base/bynamespace"
	"headroom.internal/headroom/internal/model/refusal"
)

var (
	// Rejections is counted by every replica, since standbys watch too.
	Rejections = bynamespace.NewCounter("headroom_kubelet_rejections_total",
		"Pods that a kubelet rejected, whichever scheduler placed them, by the kubelet's reason. Every replica counts them.", "namespace", "reason")
	// MissedRejections should stay at zero, but for failing device plugins.
	MissedRejections = counter("headroom_missed_rejections_total",
		"Rejections on a node with live NodeFacts that the model would have admitted, by the kubelet's reason.", "reason")
	// BindRefusals counts lost races.
	BindRefusals = counter("headroom_bind_refusals_total",
		"Binds called off at the last look because the node had changed, by the reason that its kubelet would have given.", "reason")
	// UnknownVerdicts counts pods, not nodes.
	UnknownVerdicts = counter("headroom_unknown_verdicts_total",
		"Pods bound to a node whose NUMA verdict was unknown, by the cause of the doubt.", "doubt")
	// SplitPlacements comes with an Event on each pod.
	SplitPlacements = metrics.NewCounter(&metrics.CounterOpts{
		Name: "headroom_split_placements_total", StabilityLevel: metrics.ALPHA,
		Help: "Pods bound to a best-effort node whose kubelet cannot align them, so that they run across NUMA zones.",
	})
	// WaivedHolds shows what a plugin would do if it were enforcing.
	WaivedHolds = counter("headroom_waived_holds_total",
		"Pods that a plugin in warn mode let through and would otherwise have kept off their node.", "plugin", "reason")

	// HeldPods is zero on standbys.
	HeldPods = bynamespace.NewGauge("headroom_held_pods",
		"Pending pods that a plugin keeps off at least one node. hidden_from_autoscaler is true where the stock filters "+
			"accept that node, so that a cluster autoscaler sees no need for another.", "namespace", "profile", "plugin", "reason", "hidden_from_autoscaler")
	// Lessons is the same on every replica.
	Lessons = gauge("headroom_lessons", "Lessons that RejectionBackoff remembers.", "profile")

	// LargestPod, FreeDevices and UnusableDevices cover the nodes that are Ready and not cordoned, on every replica.
	LargestPod = gauge("headroom_largest_pod",
		"The most of a resource that one new pod could get on any node, beside one core and 128Mi, in CPUs, bytes or devices.", "resource")
	// FreeDevices is what UnusableDevices is a part of.
	FreeDevices = gauge("headroom_free_devices", "Devices that no pod has requested.", "resource")
	// UnusableDevices has at most four sizes for each resource.
	UnusableDevices = gauge("headroom_unusable_devices",
		"Free devices that pods of pod_size devices each could not use, because they are scattered over nodes and NUMA zones, "+
			"or have no core or memory beside them.", "resource", "pod_size")
)

// Register may be called any number of times.
var Register = sync.OnceFunc(func() {
	legacyregistry.CustomMustRegister(Rejections, HeldPods)
	legacyregistry.MustRegister(MissedRejections, BindRefusals, UnknownVerdicts, SplitPlacements, WaivedHolds, Lessons)
	legacyregistry.MustRegister(LargestPod, FreeDevices, UnusableDevices)
	// A series must exist before its first increase for a rate to show it.
	for _, reason := range []string{"OutOfcpu", "OutOfmemory", "OutOfpods", refusal.ReasonTopologyAffinity, refusal.ReasonSMTAlignment, refusal.ReasonUnexpected} {
		Rejections.Declare(reason)
		MissedRejections.WithLabelValues(reason)
	}
})

func counter(name, help string, labels ...string) *metrics.CounterVec {
	return metrics.NewCounterVec(&metrics.CounterOpts{Name: name, Help: help, StabilityLevel: metrics.ALPHA}, labels)
}

func gauge(name, help string, labels ...string) *metrics.GaugeVec {
	return metrics.NewGaugeVec(&metrics.GaugeOpts{Name: name, Help: help, StabilityLevel: metrics.ALPHA}, labels)
}
