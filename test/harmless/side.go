package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
)

// Both schedulers retry a pod after a second, which saves time and changes no outcome.
const retries = `
podInitialBackoffSeconds: 1
podMaxBackoffSeconds: 1
`

// Headroom is the only scheduler, so that both sides get the very same objects. Its Lease outlasts a busy machine.
const headroomConfig = retries + `
leaderElection: {leaseDuration: 5m, renewDeadline: 4m, retryPeriod: 5s}
profiles:
- schedulerName: ` + v1.DefaultSchedulerName + `
- schedulerName: ` + names.Scheduler + `
`

// A side is one of the two clusters. Each story has a node of it to itself.
type side struct {
	cluster                   *cluster.Cluster
	idle                      map[*machine]chan *cluster.Node
	pods, replicaSets, quotas cache.Indexer
	// journals maps the label of each story that is being played to its *journal.
	journals sync.Map
}

// start brings up a bare cluster with the given number of nodes of each machine.
func (s *side) start(ctx context.Context, programDir string, counts map[*machine]int) (nodes []*cluster.Node, err error) {
	s.cluster, err = cluster.Start(ctx, cluster.Options{
		ProgramDir:    programDir,
		LostNodeAfter: 10 * time.Minute,
		// A charge that the quota controller has missed would otherwise stay for five minutes.
		ControllerArgs: []string{"--resource-quota-sync-period=10s"},
	})
	if err != nil {
		return nil, err
	}
	for _, class := range priorityClasses() {
		if err := s.cluster.Objects.Create(ctx, class); err != nil {
			return nil, err
		}
	}
	s.idle = map[*machine]chan *cluster.Node{}
	var options []cluster.NodeOptions
	var machineOf []*machine
	for m, count := range counts {
		s.idle[m] = make(chan *cluster.Node, count)
		for i := range count {
			options, machineOf = append(options, m.nodeOptions(i+1)), append(machineOf, m)
		}
	}
	if nodes, err = s.cluster.AddNodes(ctx, options...); err != nil {
		return nil, err
	}
	for i, node := range nodes {
		s.idle[machineOf[i]] <- node
	}
	return nodes, errors.Join(installPolicies(ctx, s.cluster.Objects), s.watch(ctx))
}

func (s *side) startStock(ctx context.Context, counts map[*machine]int) error {
	if _, err := s.start(ctx, "", counts); err != nil {
		return err
	}
	_, err := s.cluster.StartStockScheduler(ctx, cluster.SchedulerOptions{Config: retries})
	return err
}

func (s *side) startHeadroom(ctx context.Context, programDir string, counts map[*machine]int) error {
	nodes, err := s.start(ctx, programDir, counts)
	if err != nil {
		return err
	}
	if err := s.cluster.InstallFactsCRD(ctx); err != nil {
		return err
	}
	// The manifests' rights and arguments suit only this checkout's programs.
	admin := programDir != ""
	var group errgroup.Group
	for _, node := range nodes {
		group.Go(func() error {
			_, err := node.StartAgent(ctx, cluster.AgentOptions{Admin: admin})
			return err
		})
	}
	group.Go(func() error {
		if _, err := s.cluster.StartScheduler(ctx, cluster.SchedulerOptions{Config: headroomConfig, Admin: admin}); err != nil {
			return err
		}
		_, err := s.cluster.StartGuard(ctx, cluster.GuardOptions{Admin: admin})
		return err
	})
	return group.Wait()
}

// watch keeps every story's objects at hand, and its journal up to date, until the context ends.
func (s *side) watch(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(s.cluster.Client, 0)
	pods := factory.Core().V1().Pods().Informer()
	replicaSets, quotas := factory.Apps().V1().ReplicaSets().Informer(), factory.Core().V1().ResourceQuotas().Informer()
	byStory := cache.Indexers{storyLabel: func(object any) ([]string, error) {
		return []string{object.(metav1.Object).GetLabels()[storyLabel]}, nil
	}}
	note := func(object any, gone bool) {
		if unknown, ok := object.(cache.DeletedFinalStateUnknown); ok {
			object = unknown.Obj
		}
		pod := object.(*v1.Pod)
		if j, ok := s.journals.Load(pod.Labels[storyLabel]); ok {
			j.(*journal).note(pod, gone)
		}
	}
	_, err := pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(pod any) { note(pod, false) },
		UpdateFunc: func(_, pod any) { note(pod, false) },
		DeleteFunc: func(pod any) { note(pod, true) },
	})
	if err := errors.Join(err, pods.AddIndexers(byStory), replicaSets.AddIndexers(byStory), quotas.AddIndexers(byStory)); err != nil {
		return err
	}
	s.pods, s.replicaSets, s.quotas = pods.GetIndexer(), replicaSets.GetIndexer(), quotas.GetIndexer()
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())
	return ctx.Err()
}

// crash names a process that has ended by itself.
func (s *side) crash() error {
	for _, p := range s.cluster.Processes() {
		if p.Crashed() {
			return fmt.Errorf("%s has crashed:\n%s", p.Name, p.LogTail(40))
		}
	}
	return nil
}

func (s *side) close() error {
	if s.cluster == nil {
		return nil
	}
	return s.cluster.Close()
}
