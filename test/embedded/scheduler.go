// Package embedded builds a scheduler inside a test, as someone who embeds Headroom's plugins would,
// and lets the test take each step of an attempt itself.
package embedded

import (
	"context"
	"errors"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/apis/config"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/kubernetes/pkg/scheduler/backend/cache"
	"k8s.io/kubernetes/pkg/scheduler/framework"

	"headroom.internal/headroom/pkg/plugins"
)

// standardProfile lists the plugins itself, as one must without plugins.EnableByDefault.
const standardProfile = `{
  schedulerName: %s,
  plugins: {
    multiPoint: {enabled: [{name: NodeAdmission}, {name: RejectionBackoff}, {name: QuotaHeadroom}, {name: ScaleUp}, {name: ZonePacking, weight: 10}, {name: Explain}]},
    bind: {enabled: [{name: NodeAdmission}]},
    postFilter: {enabled: [{name: Explain}]}
  },
  pluginConfig: [%s]
}`

const configuration = `
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles: [%s]
`

// Scheduler has loaded the cluster, but places no pod by itself.
type Scheduler struct {
	framework.Framework
	upstream *scheduler.Scheduler
	snapshot *cache.Snapshot
}

// New builds a scheduler with one profile, whose pluginConfig is given as the items of a YAML list.
func New(ctx context.Context, client kubernetes.Interface, connection *rest.Config, profile, pluginConfig string) (*Scheduler, error) {
	return WithProfile(ctx, client, connection, fmt.Sprintf(standardProfile, profile, pluginConfig))
}

// WithProfile builds a scheduler whose one profile is given as a YAML mapping in braces.
func WithProfile(ctx context.Context, client kubernetes.Interface, connection *rest.Config, profile string) (*Scheduler, error) {
	registry := plugins.Registry()
	decoded, _, err := scheme.Codecs.UniversalDecoder().Decode(fmt.Appendf(nil, configuration, profile), nil, nil)
	if err != nil {
		return nil, err
	}
	profiles := decoded.(*config.KubeSchedulerConfiguration).Profiles
	informers, snapshot := scheduler.NewInformerFactory(client, 0, nil), cache.NewEmptySnapshot()
	upstream, err := scheduler.New(ctx, client, informers, nil, func(string) events.EventRecorderLogger { return &events.FakeRecorder{} },
		scheduler.WithProfiles(profiles...), scheduler.WithKubeConfig(connection),
		scheduler.WithFrameworkOutOfTreeRegistry(registry), scheduler.WithNodeInfoSnapshot(snapshot))
	if err != nil {
		return nil, err
	}
	informers.Start(ctx.Done())
	informers.WaitForCacheSync(ctx.Done())
	s := &Scheduler{Framework: upstream.Profiles[profiles[0].SchedulerName], upstream: upstream, snapshot: snapshot}
	return s, errors.Join(upstream.WaitForHandlersSync(ctx), s.Refresh())
}

// Refresh brings the snapshot up to date with what the informers have shown.
func (s *Scheduler) Refresh() error {
	return s.upstream.Cache.UpdateSnapshot(klog.Logger{}, s.snapshot)
}

// Cache takes pods in without the API server.
func (s *Scheduler) Cache() cache.Cache { return s.upstream.Cache }

// Attempt is the result of one scheduling cycle.
type Attempt struct {
	// Node is where the pod would go. If it is empty, the rest says why.
	Node string
	// Filtered is how many nodes the framework put through the filters to find that one.
	Filtered int
	// Message is what the pod's PodScheduled condition would say.
	Message string
	// Nomination is nil if the pod keeps the one that it has.
	Nomination *string
}

// Try runs a scheduling cycle up to the choice of a node, or through PostFilter if there is none.
func (s *Scheduler) Try(ctx context.Context, pod *v1.Pod) (Attempt, error) {
	if err := s.Refresh(); err != nil {
		return Attempt{}, err
	}
	cycle := framework.NewCycleState()
	result, err := s.upstream.SchedulePod(ctx, s.Framework, cycle, &framework.QueuedPodInfo{PodInfo: &framework.PodInfo{Pod: pod}})
	unfit, ok := errors.AsType[*framework.FitError](err)
	if !ok {
		return Attempt{Node: result.SuggestedHost, Filtered: result.EvaluatedNodes}, err
	}
	nominating, status := s.RunPostFilterPlugins(ctx, cycle, pod, unfit.Diagnosis.NodeToStatus)
	unfit.Diagnosis.PostFilterMsg = status.Message()
	attempt := Attempt{Message: unfit.Error()}
	if nominating != nil && nominating.Mode() == fwk.ModeOverride {
		attempt.Nomination = &nominating.NominatedNodeName
	}
	if status.Code() == fwk.Error {
		return attempt, status.AsError()
	}
	return attempt, nil
}

// Plugin returns one of the profile's plugins that filter.
func (s *Scheduler) Plugin(name string) fwk.EnqueueExtensions {
	for _, plugin := range s.EnqueueExtensions() {
		if plugin.Name() == name {
			return plugin
		}
	}
	return nil
}
