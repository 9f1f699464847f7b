// Package quotaheadroom is the plugin that holds a pod while its namespace is over a ResourceQuota.
//
// Admission has already charged every pod that a scheduler sees, so a namespace can be over only if
// its quota came, or shrank, after its pods. Kubernetes would run them all the same.
package quotaheadroom

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"
	fwk "k8s.io/kube-scheduler/framework"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/message"
	"headroom.internal/headroom/internal/model/quota"
	"headroom.internal/headroom/internal/scheduler/hold"
	"headroom.internal/headroom/internal/state/nodes"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Name is the plugin's name in a scheduler's configuration.
const Name = "QuotaHeadroom"

const (
	reason = "OverQuota"
	// startTimeout bounds how long scheduling waits for the quotas, which it may not be allowed to list.
	startTimeout = 15 * time.Second
)

type plugin struct {
	*hold.Holder
	loaded chan struct{}

	mu sync.RWMutex
	// exceeded has, by namespace and in the order of their names, only the quotas that are exceeded.
	exceeded map[string][]*v1.ResourceQuota
}

var (
	_ fwk.PreFilterPlugin   = (*plugin)(nil)
	_ fwk.SignPlugin        = (*plugin)(nil)
	_ fwk.EnqueueExtensions = (*plugin)(nil)
)

// New is the plugin's factory. In the preFilter extension point it must come after DynamicResources.
func New(ctx context.Context, object runtime.Object, handle fwk.Handle) (fwk.Plugin, error) {
	args, err := hold.ArgsOf[configv1.QuotaHeadroomArgs](object)
	if err != nil {
		return nil, err
	}
	holder, err := hold.New(ctx, handle, Name, args.Mode, false)
	if err != nil {
		return nil, err
	}
	p := &plugin{Holder: holder, loaded: make(chan struct{}), exceeded: map[string][]*v1.ResourceQuota{}}
	if p.Off() {
		return p, nil
	}
	// The scheduler would wait for ever on an informer of its own factory that cannot list.
	informer := coreinformers.NewResourceQuotaInformer(handle.ClientSet(), metav1.NamespaceAll, 0, nil)
	events, err := informer.AddEventHandler(nodes.Changes(p.quotaChanged))
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	go func() {
		defer close(p.loaded)
		ctx, cancel := context.WithTimeout(ctx, startTimeout)
		defer cancel()
		cache.WaitForCacheSync(ctx.Done(), events.HasSynced)
	}()
	return p, nil
}

func (*plugin) Name() string { return Name }

func (p *plugin) quotaChanged(before, after *v1.ResourceQuota) {
	changed := cmp.Or(after, before)
	p.mu.Lock()
	defer p.mu.Unlock()
	was := p.exceeded[changed.Namespace]
	quotas := slices.DeleteFunc(slices.Clone(was), func(q *v1.ResourceQuota) bool { return q.Name == changed.Name })
	if after != nil && len(quota.Exceeded(after)) > 0 {
		quotas = append(quotas, after)
		slices.SortFunc(quotas, func(a, b *v1.ResourceQuota) int { return strings.Compare(a.Name, b.Name) })
	}
	if p.exceeded[changed.Namespace] = quotas; len(quotas) == 0 {
		delete(p.exceeded, changed.Namespace)
	}
	if len(was) > 0 {
		p.Changed(changed.Namespace)
	}
}

func (p *plugin) exceededIn(namespace string) []*v1.ResourceQuota {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.exceeded[namespace]
}

func (p *plugin) PreFilter(ctx context.Context, _ fwk.CycleState, pod *v1.Pod, nodes []fwk.NodeInfo) (*fwk.PreFilterResult, *fwk.Status) {
	if p.Off() || pod.Spec.NodeName != "" {
		return p.Skip(pod)
	}
	<-p.loaded
	if len(p.exceededIn(pod.Namespace)) == 0 || exempt(pod) {
		return p.Skip(pod)
	}
	now := time.Now()
	ticket := p.Enter(pod, now)
	lost := map[string]bool{}
	placed := sync.OnceValue(func() (pods []*v1.Pod) {
		for _, node := range nodes {
			for _, info := range node.GetPods() {
				if other := info.GetPod(); other.Namespace == pod.Namespace {
					pods = append(pods, other)
					lost[node.Node().Name] = message.Lost(node.Node())
				}
			}
		}
		return pods
	})
	for _, q := range p.exceededIn(pod.Namespace) {
		over, found := quota.FindOverrun(q, pod, placed, now)
		if !found {
			continue
		}
		stuck := slices.DeleteFunc(over.Holders, func(other *v1.Pod) bool { return other.DeletionTimestamp == nil && !lost[other.Spec.NodeName] })
		why := message.OverQuota(over, stuck, pod.Namespace)
		if !p.Enforces() {
			p.Waive(ctx, pod, reason, why...)
			break
		}
		ticket.Hold(pod.Namespace, reason)
		// Unresolvable, because preemption does not run PreFilter again and would evict pods in vain. The framework adds a full stop.
		return nil, fwk.NewStatus(fwk.UnschedulableAndUnresolvable, strings.TrimSuffix(why.Within(hold.EventLimit), "."))
	}
	return p.Skip(pod)
}

// exempt pods are those without which a node does not work.
func exempt(pod *v1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return admission.Critical(pod) || owner != nil && owner.Kind == "DaemonSet"
}

func (*plugin) PreFilterExtensions() fwk.PreFilterExtensions { return nil }

// SignPod adds nothing, since the plugin tells no node from another.
func (*plugin) SignPod(context.Context, *v1.Pod) ([]fwk.SignFragment, *fwk.Status) { return nil, nil }

func (p *plugin) EventsToRegister(context.Context) ([]fwk.ClusterEventWithHint, error) {
	return []fwk.ClusterEventWithHint{
		p.Departures(func(other *v1.Pod) string { return other.Namespace }),
		hold.OwnChanges,
	}, nil
}
