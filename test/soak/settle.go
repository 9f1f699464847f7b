package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/state/nodereports"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

// A rest is the cluster at a moment when every pod runs or is held.
type rest struct {
	// running is by node.
	running map[string][]*v1.Pod
	holds   []hold
}

// A hold is a pod that waits, and a node that it may use.
type hold struct {
	workload workload
	pod      *v1.Pod
	node     *v1.Node
}

func (h hold) clone() *v1.Pod {
	pod := checkPod(h.workload.name, h.workload.spec())
	pod.Spec.NodeName = h.node.Name
	return pod
}

// settle checks that every pod which can run does. Headroom's model only says how long to wait, since a trial on a node
// would itself wake the held pods and hide a lost wake-up. The kubelets then judge.
func (s *soak) settle(ctx context.Context) error {
	if err := cluster.Poll(ctx, "the cluster to come to rest", func(ctx context.Context) error {
		_, err := s.atRest(ctx)
		return err
	}); err != nil {
		return err
	}
	for {
		var now rest
		if err := cluster.Poll(ctx, "every pod that fits to run", func(ctx context.Context) (err error) {
			if now, err = s.atRest(ctx); err != nil {
				return err
			}
			return s.nothingFits(ctx, now)
		}); err != nil {
			return err
		}
		if conclusive, err := s.askKubelets(ctx, now); conclusive || err != nil {
			return err
		}
	}
}

func (r *rig) atRest(ctx context.Context) (rest, error) {
	var pods v1.PodList
	var nodes v1.NodeList
	missing, err := r.replicas(ctx)
	if err := errors.Join(err, r.cluster.Objects.List(ctx, &pods), r.cluster.Objects.List(ctx, &nodes)); err != nil {
		return rest{}, err
	}
	now, held := rest{running: map[string][]*v1.Pod{}}, map[string]*v1.Pod{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		app := pod.Labels[objects.AppLabel]
		switch {
		case ended(pod):
			continue
		case objects.Running(pod):
			now.running[pod.Spec.NodeName] = append(now.running[pod.Spec.NodeName], pod)
		case objects.HeldBecause(pod) != "":
			held[app] = pod
		default:
			return rest{}, fmt.Errorf("%s neither runs nor is held: it is %s on node %q", pod.Name, pod.Status.Phase, pod.Spec.NodeName)
		}
		missing[app]--
	}
	for _, w := range workloads {
		if missing[w.name] != 0 {
			return rest{}, fmt.Errorf("%s lacks %d pods", w.name, missing[w.name])
		}
		for i, node := range nodes.Items {
			if pod := held[w.name]; pod != nil && (w.pinnedTo == "" || w.pinnedTo == node.Name) {
				now.holds = append(now.holds, hold{w, pod, &nodes.Items[i]})
			}
		}
	}
	return now, nil
}

// nothingFits is nil if every node's reports are back, and by them each hold is right.
func (r *rig) nothingFits(ctx context.Context, now rest) error {
	for _, n := range r.informed {
		if err := r.reportsHealthyNICs(ctx, n, nicsPerNode); err != nil {
			return err
		}
	}
	known, err := nodereports.Load(ctx, r.cluster.Config)
	if err != nil {
		return err
	}
	for _, n := range r.informed {
		if known.Get(n.Name).Facts == nil {
			return fmt.Errorf("%s has no live facts", n.Name)
		}
	}
	for _, h := range now.holds {
		name := h.node.Name
		if name == blindNode && h.workload.sysctl != "" {
			continue // Only its kubelet knows.
		}
		decision := admission.Decide(admission.NewPod(h.clone()), admission.NewNode(h.node, now.running[name], known.Get(name)), admission.Policy{})
		if !decision.Proven() {
			return fmt.Errorf("%s should fit on %s, and is held: %s", h.pod.Name, name, objects.HeldBecause(h.pod))
		}
	}
	return nil
}

// askKubelets pins a clone of each held pod to each node, which must reject it.
// An admission is not conclusive if a pod has left that node meanwhile, as a victim of preemption may.
func (s *soak) askKubelets(ctx context.Context, before rest) (conclusive bool, err error) {
	clones := make([]*v1.Pod, len(before.holds))
	for i, h := range before.holds {
		clones[i] = h.clone()
		if err := s.cluster.Objects.Create(ctx, clones[i]); err != nil {
			return false, err
		}
	}
	conclusive = true
	for i, h := range before.holds {
		clone := clones[i]
		if err := s.await(ctx, clone, "run or be rejected", func() bool { return clone.Status.Phase != v1.PodPending }); err != nil {
			return false, err
		}
		if clone.Status.Phase == v1.PodFailed {
			s.tally.count("holds that a kubelet confirmed")
			continue
		}
		stayed, err := s.allRun(ctx, before.running[h.node.Name])
		if err != nil {
			return false, err
		}
		if stayed {
			return false, fmt.Errorf("%s runs a clone of %s, which is held: %s", h.node.Name, h.pod.Name, objects.HeldBecause(h.pod))
		}
		conclusive = false
	}
	return conclusive, s.removeChecks(ctx)
}

func (r *rig) allRun(ctx context.Context, pods []*v1.Pod) (bool, error) {
	var now v1.PodList
	err := r.cluster.Objects.List(ctx, &now)
	return !slices.ContainsFunc(pods, func(pod *v1.Pod) bool {
		return !slices.ContainsFunc(now.Items, func(current v1.Pod) bool { return current.UID == pod.UID && objects.Running(&current) })
	}), err
}
