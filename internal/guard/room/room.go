// Package room forecasts for the guard what the nodes will make of a rollout. It keeps nothing between requests: each
// copies the few nodes that bear on it from the node state, and plays the rollout on them with the simulator.
package room

import (
	"context"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/rollout"
	"headroom.internal/headroom/internal/model/workload"
	"headroom.internal/headroom/internal/simulate"
	"headroom.internal/headroom/internal/state/nodes"
)

// The bounds of one forecast. What lies beyond them passes.
const (
	// mostSteps is how many new pods are played. A DaemonSet's are all judged, each on its own node.
	mostSteps = 100
	// mostPods bounds the pods on the nodes that are asked, and again on those that are copied. Measuring those pods is
	// nearly all of the work.
	mostPods = 5_000
	// spareNodes is how many nodes are copied beyond the need: nodes with room, since a filter may yet refuse them,
	// and nodes without, to say what is short.
	spareNodes = 16
	// mostVolumes is how many volumes are read.
	mostVolumes = 64
	// atOnce is how many forecasts run side by side, which bounds their memory.
	atOnce = 2
)

// Config is what a forecast needs from the rest of the guard.
type Config struct {
	Client         kubernetes.Interface
	State          *nodes.State
	Nodes          cache.Store
	RuntimeClasses admission.RuntimeClasses
	Profiles       func() []admission.Profile
}

// Forecaster is safe for concurrent use.
type Forecaster struct {
	Config
	turns chan struct{}
}

// New returns a forecaster.
func New(config Config) *Forecaster {
	return &Forecaster{Config: config, turns: make(chan struct{}, atOnce)}
}

// Request is a rollout to be forecast.
type Request struct {
	simulate.Rollout
	// Grows tells that a new pod may need more than an old one frees. If not, room for one more pod is enough.
	Grows bool
	// OwnPodsOnly leaves out the pods of other namespaces, so that the course does not tell what room they take.
	OwnPodsOnly bool
	// withoutReports leaves out what the nodes have published, too.
	withoutReports bool
	// VolumeOf names the volume that a claim of the workload's namespace is bound to, or is empty.
	VolumeOf func(claim string) string
}

// forecast is the work on one request.
type forecast struct {
	*Forecaster
	Request
	pod     *admission.Pod
	policy  admission.Policy
	cluster simulate.Cluster
	// copied has the names of the cluster's nodes, and pods counts the pods on them.
	copied map[string]bool
	pods   int
	// measured counts the pods on the nodes that have been asked.
	measured int
}

var finishes = simulate.Course{Forecast: rollout.Forecast{Outcome: rollout.Finishes}}

// Forecast Finishes unless it finds where the rollout gets stuck. An error is not for a tenant to read.
func (r *Forecaster) Forecast(ctx context.Context, request Request) (simulate.Course, error) {
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-ctx.Done():
		return finishes, fmt.Errorf("waiting for other forecasts: %w", ctx.Err())
	}
	course, err := r.forecast(ctx, request)
	if err != nil || !request.OwnPodsOnly || course.Certain || course.Outcome == rollout.Finishes {
		return course, err
	}
	// A node's report has the size of its zones, which proves a certain loss, but also what every tenant uses of them.
	request.withoutReports = true
	return r.forecast(ctx, request)
}

func (r *Forecaster) forecast(ctx context.Context, request Request) (simulate.Course, error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	f := &forecast{Forecaster: r, Request: request, pod: admission.NewPod(request.Model), copied: map[string]bool{}, cluster: simulate.Cluster{
		Profiles: r.Profiles(), RuntimeClasses: r.RuntimeClasses,
		Unread: simulate.Unread{Volumes: true, Devices: true, Pods: dependsOnOtherNodes(request.Model)},
	}}
	if err := f.readPolicy(ctx); err != nil {
		return finishes, err
	}
	if request.Workload.Kind == workload.DaemonSet {
		return f.ofDaemons(ctx)
	}
	return f.ofReplicas(ctx)
}

// dependsOnOtherNodes tells whether a pod's affinity or spread could be refused for want of the nodes that a copy
// leaves out, or would tell of the pods of other namespaces.
func dependsOnOtherNodes(pod *v1.Pod) bool {
	a := pod.Spec.Affinity
	return a != nil && a.PodAffinity != nil && len(a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution) > 0 || simulate.LooksElsewhere(pod) ||
		slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool { return c.MinDomains != nil })
}

// readPolicy finds what the pod's scheduler leaves to others. Only a pod with extended resources costs a request.
func (f *forecast) readPolicy(ctx context.Context) error {
	if f.Model.Spec.NodeName != "" {
		return nil
	}
	backing := extendedresourcecache.NewExtendedResourceCache(klog.Logger{})
	if simulate.NeedsOf([]*v1.Pod{f.Model}).Extended() {
		classes, err := f.Client.ResourceV1().DeviceClasses().List(ctx, metav1.ListOptions{ResourceVersion: "0"})
		if apierrors.IsNotFound(err) {
			classes = &resourcev1.DeviceClassList{}
		} else if err != nil {
			return err
		}
		for i := range classes.Items {
			backing.OnAdd(&classes.Items[i], true)
			f.cluster.Objects = append(f.cluster.Objects, &classes.Items[i])
		}
	}
	f.policy = f.cluster.ProfileOf(f.Model).Policy(func(name v1.ResourceName) bool { return backing.GetDeviceClass(name) != nil }, f.RuntimeClasses)
	return nil
}

// play returns the course of a script on the copy.
func (f *forecast) play(ctx context.Context, script *simulate.Script, limit int, place func(*simulate.Simulator) simulate.Placer) (simulate.Course, error) {
	slices.SortFunc(f.cluster.Nodes, byName)
	for node, nominees := range f.State.Nominees() {
		if f.copied[node] {
			f.cluster.Nominees = append(f.cluster.Nominees, nominees...)
		}
	}
	// The workload's own pods that have no node are tried anew.
	f.cluster.Nominees = slices.DeleteFunc(f.cluster.Nominees, func(nominee *v1.Pod) bool { return among(script.Leaving, nominee) || f.hides(nominee) })
	simulator, err := simulate.New(ctx, f.cluster)
	if err != nil {
		return finishes, err
	}
	run := simulator.Start(script)
	run.Play(ctx, limit, place(simulator))
	course := run.Course(ctx)
	// Another scheduler may have its own rules, but not another kubelet.
	if err := simulator.Err(); err != nil || !course.Certain && !simulator.Models(f.Model) {
		return finishes, err
	}
	return course, nil
}
