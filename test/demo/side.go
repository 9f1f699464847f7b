package main

import (
	"context"
	"fmt"
	"os"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
)

// A side is a cluster that plays every scene, with Headroom or without.
type side struct {
	headroom bool
	// allAgents puts an agent on the nodes of every scene.
	allAgents bool

	cluster *cluster.Cluster
	stages  []*stage
}

func (s *side) start(ctx context.Context) (err error) {
	if s.cluster, err = cluster.Start(ctx, cluster.Options{}); err != nil {
		return err
	}
	for _, scene := range scenes {
		s.stages = append(s.stages, &stage{scene: scene, side: s, client: client.NewNamespacedClient(s.cluster.Objects, scene.name)})
	}
	if _, err := s.cluster.StartStockScheduler(ctx, cluster.SchedulerOptions{}); err != nil || !s.headroom {
		return err
	}
	if err := s.cluster.InstallFactsCRD(ctx); err != nil {
		return err
	}
	if _, err := s.cluster.StartScheduler(ctx, cluster.SchedulerOptions{Args: cluster.LongLease()}); err != nil {
		return err
	}
	_, err = s.cluster.StartGuard(ctx, cluster.GuardOptions{})
	return err
}

func (s *side) prepare(ctx context.Context) error { return each(ctx, s.stages, (*stage).build) }

func (s *side) play(ctx context.Context) error {
	return each(ctx, s.stages, func(stage *stage, ctx context.Context) error { return stage.scene.play(ctx, stage) })
}

func (s *side) measure(ctx context.Context) error { return each(ctx, s.stages, (*stage).measure) }

func (s *side) close() {
	if s.cluster == nil {
		return
	}
	if err := s.cluster.Close(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
	}
}
