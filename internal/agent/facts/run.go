package facts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"headroom.internal/headroom/internal/agent/checkpoint"
	"headroom.internal/headroom/internal/agent/kubelet"
	"headroom.internal/headroom/internal/agent/rootdir"
)

const (
	staticCPUs   = "static"
	staticMemory = "Static"

	// startupTime is how long a kubelet that cannot say when it is ready gets to take its pods back.
	startupTime = 10 * time.Second
	// clockGrain bounds how far apart two writes can be and still get the same modification time.
	clockGrain = 20 * time.Millisecond
	// devicesPerSecond spaces out the requests for a long list of devices, which the kubelet builds anew each time.
	devicesPerSecond = 2000
)

var errOtherPolicy = errors.New("the kubelet's configuration and its checkpoints disagree")

// kubeletRun is what is known of one kubelet process. Like the kubelet, it reads settings and layout only once.
type kubeletRun struct {
	Sources
	socket    rootdir.Stamp
	config    *kubelet.Config
	resources *kubelet.Resources

	// ready is set once the kubelet has taken back the pods that it had before it started.
	ready bool
	// judged are the pods that the latest list showed as admitted and not ended.
	judged sets.Set[types.UID]
	// forbidden is when the kubelet last refused to list its pods.
	forbidden time.Time
	// hasPodsAPI is set once that API has answered.
	hasPodsAPI bool

	last observation
	// files are the checkpoints that last was built from, or nil if it has to be built again.
	files    []rootdir.Stamp
	schedule listSchedule
	// devicesAsked is when the devices were last asked for, and devicesFile their checkpoint at that time.
	devicesAsked time.Time
	devicesFile  rootdir.Stamp
}

func openRun(ctx context.Context, sources Sources, node *v1.Node, socket rootdir.Stamp) (run *kubeletRun, err error) {
	run = &kubeletRun{Sources: sources, socket: socket}
	if run.config, err = sources.Config(ctx, node); err != nil {
		return nil, fmt.Errorf("reading the kubelet's configuration: %w", err)
	}
	if run.last.layout, err = sources.Host.Layout(); err != nil {
		return nil, fmt.Errorf("reading the machine under --host-root: %w", err)
	}
	run.last.appArmor = sources.Host.AppArmor()
	if run.resources, err = kubelet.DialResources(sources.Dir); err != nil {
		return nil, err
	}
	return run, nil
}

// observe brings the observation up to date. While nothing happens, that takes a few small calls to the kubelet.
func (r *kubeletRun) observe(ctx context.Context, node *v1.Node) (seen *observation, err error) {
	if r.last.settings, err = r.config.Settings(node.Status.NodeInfo.KubeletVersion); err != nil {
		return nil, err
	}
	if !r.ready {
		if err := r.checkReady(ctx, node); err != nil {
			return nil, err
		}
		r.ready = true
	}
	if err := r.observePods(ctx, node); err != nil {
		r.files = nil
		return nil, err
	}
	if err := r.observeAllocatable(ctx); err != nil {
		return nil, err
	}
	hugePages, err := r.Host.HugePages(r.last.layout)
	if err != nil {
		return nil, err
	}
	if !slices.Equal(hugePages, r.last.hugePages) {
		r.last.hugePages, r.last.assembled = hugePages, false
	}
	return &r.last, r.last.check()
}

// checkReady fails while a restarted kubelet lists only some of its pods, since the rest would seem to have gone.
func (r *kubeletRun) checkReady(ctx context.Context, node *v1.Node) error {
	pods, source, err := r.listPods(ctx, node)
	if err != nil {
		return err
	}
	refusesUntilReady := source == fromPodsAPI && version.MustParseGeneric(r.last.settings.Version).AtLeast(version.MajorMinor(1, 37))
	if refusesUntilReady || r.socket.Age() > startupTime {
		return nil
	}
	if source == fromCheckpoint {
		return errors.New("the kubelet has just started")
	}
	state, err := checkpoint.Read(ctx, r.Dir)
	if err != nil {
		return err
	}
	for _, pod := range pods {
		state.Admitted.Delete(pod.UID)
	}
	if state.Admitted.Len() > 0 {
		return errors.New("the kubelet has just started, and does not yet list all the pods that it had")
	}
	return nil
}

// observePods finds the active pods and all that each holds. It reads the checkpoints before it lists the pods, and
// keeps a pod that was admitted before the first and has not ended by the second. The kubelet takes nothing from
// an active pod, so its entries were complete when they were read. The entries of every other pod are left out.
func (r *kubeletRun) observePods(ctx context.Context, node *v1.Node) error {
	files, settled := r.statCheckpoints(ctx)
	if !slices.Equal(files, r.files) {
		if err := r.readCheckpoints(ctx); err != nil {
			return err
		}
	} else if !r.schedule.due(r.Clock.Now(), func(pod types.NamespacedName) bool { return r.resources.IsActive(ctx, pod) }) {
		return nil
	}
	pods, source, err := r.listPods(ctx, node)
	if err != nil {
		return err
	}
	r.last.assembled, r.last.admitting, r.last.uidsOnly = false, false, source == fromCheckpoint
	if r.last.uidsOnly && len(pods) == 0 && !r.config.RecordsAdmissions() {
		return errNoPodList
	}
	r.last.pods = slices.DeleteFunc(pods, func(pod kubelet.Pod) bool {
		if pod.Ended {
			return true
		}
		admitted := r.last.state.Admitted.Has(pod.UID)
		r.last.admitting = r.last.admitting || !admitted
		return !admitted
	})
	slices.SortFunc(r.last.pods, func(a, b kubelet.Pod) int { return cmp.Compare(a.UID, b.UID) })
	r.schedule.record(r.Clock.Now(), &r.last)
	if r.files = files; !settled || r.last.admitting {
		r.files = nil
	}
	return nil
}

func (r *kubeletRun) readCheckpoints(ctx context.Context) error {
	state, err := checkpoint.Read(ctx, r.Dir)
	if err != nil {
		return err
	}
	// A node without device plugins needs no such file, but a running kubelet never removes one.
	if state.Devices.Pods == nil && len(r.last.state.Devices.Pods) > 0 {
		return fmt.Errorf("checkpoint %s has disappeared", rootdir.DeviceState)
	}
	// The checkpoint omits pods where in-place resize is off, and static pods that the kubelet restarts by itself.
	state.Admitted = state.Admitted.Union(r.judged)
	r.last.state = state
	return nil
}

// statCheckpoints reports settled as false while a file is so new that another write could get the same modification time.
func (r *kubeletRun) statCheckpoints(ctx context.Context) (files []rootdir.Stamp, settled bool) {
	settled = true
	for _, entry := range rootdir.Checkpoints {
		file, _ := r.Dir.Stat(ctx, entry) // reading it will say what is wrong
		files = append(files, file)
		settled = settled && file.Age() > clockGrain
	}
	return files, settled
}

// observeAllocatable asks for the CPUs once, and for the devices again and again: a plugin that dies changes no file.
// Every other change rewrites the checkpoint, and is followed at once.
func (r *kubeletRun) observeAllocatable(ctx context.Context) (err error) {
	var devices int
	for _, ids := range r.last.allocatable.Devices {
		devices += len(ids)
	}
	needsCPUs := r.last.settings.CPUManagerPolicy == staticCPUs && r.last.allocatable.CPUs.IsEmpty()
	if !needsCPUs && devices == 0 && len(r.last.state.Devices.Registered) == 0 {
		return nil
	}
	file, _ := r.Dir.Stat(ctx, rootdir.DeviceState)
	if !needsCPUs && file == r.devicesFile && r.Clock.Since(r.devicesAsked) < time.Duration(devices/devicesPerSecond)*time.Second {
		return nil
	}
	r.last.assembled, r.devicesFile, r.devicesAsked = false, file, r.Clock.Now()
	r.last.allocatable, err = r.resources.Allocatable(ctx)
	return err
}
