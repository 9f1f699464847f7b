package main

import (
	"cmp"
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

const sceneLabel = "scene"

// A stage is one scene on one side: a namespace and nodes.
type stage struct {
	scene  scene
	side   *side
	client client.Client
	nodes  []*cluster.Node
	// refused is the API server's answer to a change that it turned down.
	refused string
	outcome outcome
}

// An outcome is what a scene left in the cluster.
type outcome struct {
	rejected, running int
	// reason is what the user was told, if anything, and place is where to read it.
	place, reason string
}

func (o outcome) explanation() string {
	if o.reason == "" {
		return "None."
	}
	return o.place + ": " + o.reason
}

func (s *stage) build(ctx context.Context) (err error) {
	c := s.side.cluster
	if err := c.Objects.Create(ctx, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.scene.name}}); err != nil {
		return err
	}
	var nodes []cluster.NodeOptions
	for i, node := range s.scene.nodes {
		node.Name, node.Labels = fmt.Sprint(s.scene.name, "-", i+1), map[string]string{sceneLabel: s.scene.name}
		nodes = append(nodes, node)
	}
	if s.nodes, err = c.AddNodes(ctx, nodes...); err != nil {
		return err
	}
	if s.side.headroom && (s.scene.agent || s.side.allAgents) {
		for _, node := range s.nodes {
			if _, err := node.StartAgent(ctx, cluster.AgentOptions{}); err != nil {
				return err
			}
		}
	}
	if s.scene.prepare == nil {
		return nil
	}
	return s.scene.prepare(ctx, s)
}

// spec is a pod for this side's scheduler and this scene's nodes.
func (s *stage) spec(container v1.Container) v1.PodSpec {
	spec := objects.Spec(container)
	spec.NodeSelector = map[string]string{sceneLabel: s.scene.name}
	if s.side.headroom {
		spec.SchedulerName = names.Scheduler
	}
	return spec
}

func (s *stage) create(ctx context.Context, object client.Object) error {
	return s.client.Create(ctx, object)
}

// run creates a workload and waits for its pods.
func (s *stage) run(ctx context.Context, workload client.Object, pods int) error {
	if err := s.create(ctx, workload); err != nil {
		return err
	}
	return s.waitRunning(ctx, workload.GetName(), pods)
}

func (s *stage) waitRunning(ctx context.Context, app string, pods int) error {
	return cluster.Poll(ctx, app+" to run", func(ctx context.Context) error {
		running, held, err := s.pods(ctx, app)
		if err == nil && running != pods {
			err = fmt.Errorf("%d of %d pods run. %s", running, pods, held)
		}
		return err
	})
}

// pods counts a workload's running pods, and quotes a scheduler on one that waits.
func (s *stage) pods(ctx context.Context, app string) (running int, held string, err error) {
	var pods v1.PodList
	err = s.client.List(ctx, &pods, client.MatchingLabels{objects.AppLabel: app})
	for i := range pods.Items {
		if objects.Running(&pods.Items[i]) {
			running++
		}
		held = cmp.Or(held, objects.HeldBecause(&pods.Items[i]))
	}
	return running, held, err
}

// measure takes the reason from whoever gave the user one.
func (s *stage) measure(ctx context.Context) error {
	running, held, err := s.pods(ctx, s.scene.app)
	if err != nil {
		return err
	}
	var failures v1.EventList
	if err := s.client.List(ctx, &failures, client.MatchingFields{"reason": "FailedCreate"}); err != nil {
		return err
	}
	rejections := s.side.cluster.Rejections(s.scene.name)
	s.outcome = outcome{rejected: len(rejections), running: running}
	switch {
	case s.refused != "":
		s.outcome.place, s.outcome.reason = "On the update", s.refused
	case running == s.scene.replicas:
		s.outcome.place, s.outcome.reason = "None", "nothing is waiting."
	case held != "":
		s.outcome.place, s.outcome.reason = "On the Pending pod", held
	case len(rejections) > 0:
		last := rejections[len(rejections)-1]
		s.outcome.place, s.outcome.reason = "On each Failed pod", last.Reason+": "+last.Message
	case len(failures.Items) > 0:
		s.outcome.place, s.outcome.reason = "In an event", failures.Items[len(failures.Items)-1].Message
	}
	return nil
}
