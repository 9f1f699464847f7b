package facts

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"headroom.internal/headroom/internal/agent/kubelet"
)

const (
	staticCPUs   = "static"
	staticMemory = "Static"

	// startupTime is how long a kubelet that cannot say when it is ready gets to take its pods back.
	startupTime = 10 * time.Second
	// clockGrain bounds how far apart two writes can be and still get the same modification time.
	clockGrain = 20 * time.Millisecond
)

var errOtherPolicy = errors.New("the kubelet's configuration and its checkpoints disagree")

// kubeletRun is what is known of one kubelet process. Like the kubelet, it reads settings and layout only once.
type kubeletRun struct {
	Sources
	socket    os.FileInfo
	config    *kubelet.Config
	resources *kubelet.Resources

	// ready is set once the kubelet has taken back the pods that it had before it started.
	ready bool
	// judged are the pods that the latest list showed as admitted and not ended.
	judged sets.Set[types.UID]

	last observation
	// files are the checkpoints that last was built from, or nil if it has to be built again.
	files    []os.FileInfo
	schedule listSchedule
}

func openRun(ctx context.Context, sources Sources, node *v1.Node, socket os.FileInfo) (run *kubeletRun, err error) {
	run = &kubeletRun{Sources: sources, socket: socket}
	if run.config, err = sources.config(ctx, node); err != nil {
		return nil, fmt.Errorf("reading the kubelet's configuration: %w", err)
	}
	if run.last.layout, err = sources.Host.Layout(); err != nil {
		return nil, fmt.Errorf("reading the machine under --host-root: %w", err)
	}
	run.last.appArmor = sources.Host.AppArmor()
	if run.resources, err = kubelet.DialResources(sources.RootDir); err != nil {
		return nil, err
	}
	return run, nil
}

func (s Sources) config(ctx context.Context, node *v1.Node) (*kubelet.Config, error) {
	if s.ConfigFile == "" {
		return s.Server.Config(ctx, node)
	}
	file, err := os.Open(s.ConfigFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	config, err := kubelet.ParseConfig(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", s.ConfigFile, err)
	}
	return config, nil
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
	if r.last.hugePages, err = r.Host.HugePages(r.last.layout); err != nil {
		return nil, err
	}
	return &r.last, r.last.check()
}

// checkReady fails while a restarted kubelet lists only some of its pods, since the rest would seem to have gone.
func (r *kubeletRun) checkReady(ctx context.Context, node *v1.Node) error {
	pods, fromSocket, err := r.listPods(ctx, node)
	if err != nil {
		return err
	}
	refusesUntilReady := fromSocket && version.MustParseGeneric(r.last.settings.Version).AtLeast(version.MajorMinor(1, 37))
	if refusesUntilReady || time.Since(r.socket.ModTime()).Abs() > startupTime {
		return nil
	}
	state, err := r.Checkpoints.Read()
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
	files, settled := r.statCheckpoints()
	if !slices.EqualFunc(files, r.files, sameFile) {
		if err := r.readCheckpoints(); err != nil {
			return err
		}
	} else if !r.schedule.due(r.Clock.Now(), func(pod types.NamespacedName) bool { return r.resources.IsActive(ctx, pod) }) {
		return nil
	}
	pods, _, err := r.listPods(ctx, node)
	if err != nil {
		return err
	}
	r.last.admitting = false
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

func (r *kubeletRun) readCheckpoints() error {
	state, err := r.Checkpoints.Read()
	if err != nil {
		return err
	}
	// A node without device plugins needs no such file, but a running kubelet never removes one.
	if state.Devices.Pods == nil && len(r.last.state.Devices.Pods) > 0 {
		return fmt.Errorf("checkpoint %s has disappeared", r.Checkpoints.Devices)
	}
	// The checkpoint omits pods where in-place resize is off, and static pods that the kubelet restarts by itself.
	state.Admitted = state.Admitted.Union(r.judged)
	r.last.state = state
	return nil
}

// statCheckpoints reports settled as false while a file is so new that another write could get the same modification time.
func (r *kubeletRun) statCheckpoints() (files []os.FileInfo, settled bool) {
	settled = true
	for _, path := range r.Checkpoints.Paths() {
		file := stat(path)
		files = append(files, file)
		settled = settled && (file == nil || time.Since(file.ModTime()).Abs() > clockGrain)
	}
	return files, settled
}

func (r *kubeletRun) listPods(ctx context.Context, node *v1.Node) (pods []kubelet.Pod, fromSocket bool, err error) {
	pods, err = kubelet.ListPods(ctx, r.RootDir, r.last.settings.PodLevelResources)
	if fromSocket = !errors.Is(err, kubelet.ErrNoPodsAPI); !fromSocket {
		pods, err = r.Server.Pods(ctx, node, r.config, r.last.settings.PodLevelResources)
	}
	if err != nil {
		return nil, false, err
	}
	r.judged = sets.Set[types.UID]{}
	for _, pod := range pods {
		if pod.Judged && !pod.Ended {
			r.judged.Insert(pod.UID)
		}
	}
	return pods, fromSocket, nil
}

// observeAllocatable asks for the CPUs once, and for the devices every time: a plugin that dies changes no file.
func (r *kubeletRun) observeAllocatable(ctx context.Context) (err error) {
	needsCPUs := r.last.settings.CPUManagerPolicy == staticCPUs && r.last.allocatable.CPUs.IsEmpty()
	if needsCPUs || len(r.last.state.Devices.Registered) > 0 || len(r.last.allocatable.Devices) > 0 {
		r.last.allocatable, err = r.resources.Allocatable(ctx)
	}
	return err
}
