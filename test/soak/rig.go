package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/test/cluster"
)

const (
	// churnNamespace has the workloads, and checkNamespace the pods with which the soak questions the cluster.
	churnNamespace, checkNamespace = "churn", "checks"

	// blindNode has no agent and suffers no fault, so lessons alone protect it.
	blindNode = "blind"

	nic v1.ResourceName = "example.com/nic"

	nicsPerNode   = 6
	allowedSysctl = "net.core.somaxconn"
	urgentClass   = "urgent"

	// patientProfile keeps a lesson for longer than any takeover.
	patientProfile = "patient"

	leaderLease, leaderRenewal, leaderRetry = 10 * time.Second, 8 * time.Second, 500 * time.Millisecond
	agentRenewal                            = 3 * time.Second
	agentLease                              = 3 * agentRenewal
)

const schedulerConfig = `
leaderElection: {leaseDuration: %s, renewDeadline: %s, retryPeriod: %s}
profiles:
- schedulerName: ` + names.Scheduler + `
  pluginConfig:
  - {name: NodeAdmission, args: {mode: %[4]q}}
  - {name: RejectionBackoff, args: {mode: %[4]q, initialBackoff: 4s, maxBackoff: 8s}}
- schedulerName: ` + patientProfile + `
  pluginConfig:
  - {name: RejectionBackoff, args: {mode: %[4]q, initialBackoff: 1h}}
`

// A rig is the cluster under test.
type rig struct {
	cluster *cluster.Cluster
	// informed are the nodes with an agent.
	informed   []*node
	schedulers []*cluster.Process
	guard      *cluster.Process
	reviving   sync.Mutex
}

type node struct {
	*cluster.Node
	agent *cluster.Process
}

func nodeOptions() []cluster.NodeOptions {
	nics := []cluster.Devices{cluster.DevicesIn(nic, 0, 0, 0, 1, 1, 1)}
	return []cluster.NodeOptions{
		{Name: "n1", Devices: nics, Kubelet: func(k *cluster.KubeletConfig) {
			cluster.SingleNUMANode(k)
			k.AllowedUnsafeSysctls = []string{allowedSysctl}
		}},
		{Name: "n2", Devices: nics, Kubelet: cluster.NUMA("restricted", "pod")},
		{Name: "n3", Devices: nics, Kubelet: func(k *cluster.KubeletConfig) {
			cluster.NUMA("single-numa-node", "pod")(k)
			k.CPUManagerPolicyOptions = map[string]string{"full-pcpus-only": "true"}
		}},
		{Name: blindNode, Machine: cluster.UniformMachine(1), Devices: []cluster.Devices{cluster.DevicesIn(nic, 0, 0)}},
	}
}

func (r *rig) start(ctx context.Context, mode string) (err error) {
	// No fault here is a lost node, however slow the machine.
	if r.cluster, err = cluster.Start(ctx, cluster.Options{LostNodeAfter: 10 * time.Minute}); err != nil {
		return err
	}
	if err := r.cluster.InstallFactsCRD(ctx); err != nil {
		return err
	}
	if err := r.startNodes(ctx); err != nil {
		return err
	}
	if _, err := r.cluster.StartStockScheduler(ctx, cluster.SchedulerOptions{}); err != nil {
		return err
	}
	for i := range 2 {
		config := fmt.Sprintf(schedulerConfig, leaderLease, leaderRenewal, leaderRetry, mode)
		scheduler, err := r.cluster.StartScheduler(ctx, cluster.SchedulerOptions{Config: config})
		if err != nil {
			return err
		}
		scheduler.Name = fmt.Sprint(scheduler.Name, "-", i+1)
		r.schedulers = append(r.schedulers, scheduler)
	}
	if r.guard, err = r.cluster.StartGuard(ctx, cluster.GuardOptions{}); err != nil {
		return err
	}
	all := []client.Object{
		&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: churnNamespace}},
		&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: checkNamespace, Labels: map[string]string{names.GuardLabel: "off"}}},
		&schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: urgentClass}, Value: 1000},
	}
	for _, w := range workloads {
		all = append(all, w.object())
	}
	for _, object := range all {
		if err := r.cluster.Objects.Create(ctx, object); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) startNodes(ctx context.Context) error {
	nodes, err := r.cluster.AddNodes(ctx, nodeOptions()...)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if n.Name == blindNode {
			continue
		}
		agent, err := n.StartAgent(ctx, cluster.AgentOptions{Args: []string{fmt.Sprint("--lease-renew-interval=", agentRenewal)}})
		if err != nil {
			return err
		}
		r.informed = append(r.informed, &node{n, agent})
	}
	return nil
}

func (r *rig) close() error {
	if r.cluster == nil {
		return nil
	}
	return r.cluster.Close()
}

// supervise restarts a scheduler that has lost its Lease, as its kubelet would. Any other exit is a violation.
func (s *soak) supervise(ctx context.Context) error {
	for sleep(ctx, 500*time.Millisecond) {
		for _, p := range s.cluster.Processes() {
			s.reviving.Lock()
			crashed := p.Crashed()
			s.reviving.Unlock()
			if !crashed {
				continue
			}
			if tail := p.LogTail(100); !slices.Contains(s.schedulers, p) || !strings.Contains(tail, "Leaderelection lost") || panicked(tail) {
				return fmt.Errorf("%s has crashed:\n%s", p.Name, tail)
			}
			s.tally.count("restarts of a leader that lost its Lease")
			if err := s.revive(ctx, p); err != nil && ctx.Err() == nil {
				return err
			}
		}
	}
	return nil
}

// revive tries again, because upstream's scheduler exits if the API server fails it while it starts.
func (r *rig) revive(ctx context.Context, scheduler *cluster.Process) error {
	r.reviving.Lock()
	defer r.reviving.Unlock()
	if scheduler.Running() {
		return nil
	}
	err := cluster.Poll(ctx, scheduler.Name+" to start", func(ctx context.Context) error {
		if _, err := r.cluster.APIServer.Get(ctx, "/readyz"); err != nil {
			return err
		}
		return scheduler.Restart(ctx)
	})
	if log := scheduler.Log(); panicked(log) {
		return fmt.Errorf("%s has panicked:\n%s", scheduler.Name, log)
	}
	return err
}

func panicked(log string) bool {
	return strings.Contains(log, "\npanic: ") || strings.Contains(log, "\nfatal error: ")
}
