package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
	"headroom.internal/headroom/test/objects"
)

const (
	// lessonReason is one for which no workload is ever rejected.
	lessonReason = "AppArmor"
	// A standby looks at the Lease every 1 to 2.2 retry periods, so it can be that late for the last renewal, and again for the end.
	takeoverLimit = leaderLease + 2*leaderRetry*22/10
)

// killLeader checks that the standby takes over in time, and knows of a rejection from before.
func (s *soak) killLeader(ctx context.Context, _ target) error {
	var leader, standby *cluster.Process
	if err := cluster.Poll(ctx, "a leader and a standby", func(ctx context.Context) (err error) {
		leader, standby, err = s.roles(ctx)
		return err
	}); err != nil {
		return err
	}
	if err := s.teach(ctx, standby); err != nil {
		return err
	}
	leader.Kill()
	if err := s.awaitTakeover(ctx, time.Now()); err != nil {
		return err
	}
	if err := s.expectLesson(ctx); err != nil {
		return err
	}
	// With the rejected pods gone, the next standby cannot know the lesson before it is taught.
	return errors.Join(s.removeChecks(ctx), s.revive(ctx, leader))
}

func leads(metrics cluster.Metrics) bool {
	return metrics.Sum("leader_election_master_status", nil) > 0
}

func (r *rig) roles(ctx context.Context) (leader, standby *cluster.Process, _ error) {
	for _, p := range r.schedulers {
		metrics, err := p.Metrics(ctx)
		switch {
		case err != nil:
			return nil, nil, err
		case leads(metrics):
			leader = p
		default:
			standby = p
		}
	}
	if leader == nil || standby == nil {
		return nil, nil, errors.New("both schedulers have the same role")
	}
	return leader, standby, nil
}

// lessonPod is rejected by the blind node, and nothing but a lesson can tell.
func lessonPod() *v1.Pod {
	spec := objects.Spec(objects.Burstable(""))
	spec.SchedulerName, spec.NodeSelector = patientProfile, map[string]string{v1.LabelHostname: blindNode}
	spec.SecurityContext = &v1.PodSecurityContext{AppArmorProfile: &v1.AppArmorProfile{Type: v1.AppArmorProfileTypeRuntimeDefault}}
	return checkPod("lesson", spec)
}

// teach sends pods to be rejected until the standby has counted one. Its watch may still be recovering from an outage.
func (r *rig) teach(ctx context.Context, standby *cluster.Process) error {
	counted := func(ctx context.Context) (float64, error) {
		metrics, err := standby.Metrics(ctx)
		return metrics.Sum("headroom_kubelet_rejections_total", cluster.Labels{"reason": lessonReason}), err
	}
	before, err := counted(ctx)
	if err != nil {
		return err
	}
	return cluster.Poll(ctx, "the standby to see a rejection", func(ctx context.Context) error {
		pod := lessonPod()
		pod.Spec.NodeName = blindNode
		if err := r.cluster.Objects.Create(ctx, pod); err != nil {
			return err
		}
		sleep(ctx, time.Second)
		if now, err := counted(ctx); err != nil || now > before {
			return err
		}
		return errors.New("it has counted none")
	})
}

// awaitTakeover allows for a slow machine by what it measures: the standby needs three answers from the API server.
func (s *soak) awaitTakeover(ctx context.Context, killed time.Time) error {
	var took, slowest time.Duration
	err := cluster.Poll(ctx, "the standby to take over", func(ctx context.Context) error {
		asked := time.Now()
		lease, err := s.cluster.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, names.SchedulerLease, metav1.GetOptions{})
		slowest = max(slowest, time.Since(asked))
		if err != nil {
			return err
		}
		if !lease.Spec.RenewTime.After(killed) {
			return errors.New("the Lease is still the dead leader's")
		}
		took = lease.Spec.AcquireTime.Sub(killed)
		return nil
	})
	if err != nil {
		return err
	}
	s.tally.tookOver(took)
	if limit := takeoverLimit + 2*time.Second + 3*slowest; took > limit {
		return fmt.Errorf("the standby took over after %s, and the limit is %s", took, limit)
	}
	return nil
}

func (r *rig) expectLesson(ctx context.Context) error {
	pod := lessonPod()
	if err := r.cluster.Objects.Create(ctx, pod); err != nil {
		return err
	}
	err := r.await(ctx, pod, "be held or placed", func() bool {
		return pod.Spec.NodeName != "" || strings.Contains(objects.HeldBecause(pod), lessonReason)
	})
	if err == nil && pod.Spec.NodeName != "" {
		return fmt.Errorf("the new leader sent %s to a node that had rejected one like it", pod.Name)
	}
	return err
}

func checkPod(name string, spec v1.PodSpec) *v1.Pod {
	return &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: checkNamespace, GenerateName: name + "-"}, Spec: spec}
}

func (r *rig) removeChecks(ctx context.Context) error {
	return r.cluster.Objects.DeleteAllOf(ctx, &v1.Pod{}, client.InNamespace(checkNamespace))
}

// await reads the pod afresh until done says so.
func (r *rig) await(ctx context.Context, pod *v1.Pod, what string, done func() bool) error {
	return cluster.Poll(ctx, pod.Name+" to "+what, func(ctx context.Context) error {
		if err := r.cluster.Objects.Get(ctx, client.ObjectKeyFromObject(pod), pod); err != nil || done() {
			return err
		}
		return fmt.Errorf("it is %s %s", pod.Status.Phase, objects.HeldBecause(pod))
	})
}
