package main

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// A scene is one failure. Nothing in it knows which scheduler it is played against.
type scene struct {
	// name is the namespace, and the start of each node's name.
	name         string
	title, story string
	// parts says what of Headroom is at work.
	parts string
	agent bool
	nodes []cluster.NodeOptions
	// app names the workload that is measured.
	app      string
	replicas int
	// prepare makes the healthy state, if there is one, and play makes the failure.
	prepare, play func(context.Context, *stage) error
}

var scenes = []scene{lostNode, brokenGPU, splitHugepages, largePod, database}

var lostNode = scene{
	name:  "outage",
	title: "A node is lost, and the other is fuller than it looks",
	story: "Two replicas of 6 CPUs lose their node. On the other node a static pod, which the API does not show, holds 12 of the 16 CPUs.",
	parts: "scheduler alone",
	nodes: []cluster.NodeOptions{{}, {StaticPods: []*v1.Pod{objects.HiddenPod("storage", objects.Burstable("cpu=12"))}}},
	app:   "web", replicas: 2,
	prepare: func(ctx context.Context, s *stage) error {
		spec := s.spec(objects.Burstable("cpu=6"))
		spec.Affinity = objects.Prefer(s.nodes[0].Name)
		return s.run(ctx, objects.Deployment("web", 2, spec), 2)
	},
	play: func(ctx context.Context, s *stage) error { return s.nodes[0].Lose(ctx) },
}

const gpu = "example.com/gpu"

var brokenGPU = scene{
	name:  "gpu",
	title: "A broken GPU looks healthy",
	story: "One node's device plugin fails every allocation. Nothing can start there, so it stays the emptiest node and the first choice. A busier node has a GPU that works.",
	parts: "scheduler alone",
	nodes: []cluster.NodeOptions{
		{Devices: []cluster.Devices{{Resource: gpu, List: []cluster.Device{{}}, FailAllocate: true}}},
		{Devices: []cluster.Devices{{Resource: gpu, List: []cluster.Device{{}}}}},
	},
	app: "inference", replicas: 1,
	prepare: func(ctx context.Context, s *stage) error {
		spec := objects.Spec(objects.Guaranteed("cpu=10 memory=16Gi"))
		spec.NodeName = s.nodes[1].Name
		return s.run(ctx, objects.Pod("batch", spec), 1)
	},
	play: func(ctx context.Context, s *stage) error {
		return s.create(ctx, objects.Deployment("inference", 1, s.spec(objects.Guaranteed(gpu+"=1"))))
	},
}

const nic = "example.com/nic"

var splitHugepages = scene{
	name:  "numa",
	title: "The hugepages add up, but not in one NUMA zone",
	story: "Three replicas each need 2Gi of hugepages, 2 CPUs and a network device in one zone. The node has 6Gi of hugepages: 3Gi in each of its two zones.",
	parts: "with the agent", agent: true,
	nodes: []cluster.NodeOptions{{
		Kubelet: cluster.SingleNUMANode,
		Machine: cluster.Machine{ThreadsPerCore: 2, Zones: []cluster.Zone{threePages, threePages}},
		Devices: []cluster.Devices{cluster.DevicesIn(nic, 0, 0, 1, 1)},
	}},
	app: "router", replicas: 3,
	play: func(ctx context.Context, s *stage) error {
		return s.create(ctx, objects.Deployment("router", 3, s.spec(objects.Guaranteed("cpu=2 hugepages-1Gi=2Gi "+nic+"=1"))))
	},
}

var threePages = cluster.Zone{Cores: 4, Memory: 16 * cluster.Gi, HugePages: map[uint64]uint64{cluster.Gi: 3}}

var largePod = scene{
	name:  "packing",
	title: "Small pods scatter, and a large one has nowhere to go",
	story: "Two nodes have two NUMA zones of 4 GPUs each. Six pods of 1 GPU come first. Then a training pod with two workers of 4 GPUs asks for 8 of the 10 that are left.",
	parts: "with the agent", agent: true,
	nodes: []cluster.NodeOptions{eightGPUs, eightGPUs},
	app:   "training", replicas: 1,
	prepare: func(ctx context.Context, s *stage) error {
		for i := range 6 {
			if err := s.run(ctx, objects.Pod(fmt.Sprint("notebook-", i), s.spec(objects.Guaranteed(gpu+"=1"))), 1); err != nil {
				return err
			}
		}
		return nil
	},
	play: func(ctx context.Context, s *stage) error {
		spec := s.spec(objects.Guaranteed(gpu + "=4"))
		spec.Containers = objects.Spec(objects.Guaranteed(gpu+"=4"), objects.Guaranteed(gpu+"=4")).Containers
		return s.create(ctx, objects.Deployment("training", 1, spec))
	},
}

var eightGPUs = cluster.NodeOptions{Kubelet: cluster.SingleNUMANode, Devices: []cluster.Devices{cluster.DevicesIn(gpu, 0, 0, 0, 0, 1, 1, 1, 1)}}

var database = scene{
	name:  "quota",
	title: "A database is resized past its quota",
	story: "A StatefulSet's only pod is changed from 1 CPU and 1Gi to 4 and 4Gi, in a namespace limited to 2 CPUs and 2Gi.",
	parts: "with the guard",
	nodes: []cluster.NodeOptions{{}},
	app:   "database", replicas: 1,
	prepare: func(ctx context.Context, s *stage) error {
		if err := s.create(ctx, objects.Quota("team", "limits.cpu=2 limits.memory=2Gi")); err != nil {
			return err
		}
		return s.run(ctx, objects.StatefulSet("database", 1, s.spec(objects.Guaranteed("cpu=1 memory=1Gi"))), 1)
	},
	play: func(ctx context.Context, s *stage) error {
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			var set appsv1.StatefulSet
			if err := s.client.Get(ctx, client.ObjectKey{Name: "database"}, &set); err != nil {
				return err
			}
			set.Spec.Template.Spec.Containers[0].Resources = objects.Guaranteed("cpu=4 memory=4Gi").Resources
			return s.client.Update(ctx, &set)
		})
		if apierrors.IsForbidden(err) {
			s.refused, err = err.Error(), nil
		}
		return err
	},
}
