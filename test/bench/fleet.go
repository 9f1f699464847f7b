package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"headroom.internal/headroom/test/bench/standin"
	"headroom.internal/headroom/test/objects"
)

const (
	// A kubelet starts its pods, and its agent reports them, once this many have been bound in the cluster.
	// Until then they are in flight.
	bindsInFlight = 20
	// lull ends that wait early, so that a pod which waits for a report gets it.
	lull = 200 * time.Millisecond
	// patience is how long a scheduler may do nothing. It includes loading the cluster.
	patience = 5 * time.Minute
)

// A fleet is one scheduler's cluster. It does the part of the API server's bind, and of the kubelets and their reporters.
type fleet struct {
	*standin.Server
	workload workload
	// exact is false for the stock scheduler. Its kubelets run every pod, so that its cluster stays as full as Headroom's.
	exact    bool
	machines []*machine
	byName   map[string]*machine
	random   *rand.Rand

	// movable are the pods that may be deleted to make way for new ones.
	movable []*v1.Pod
	created int
	// tempted counts the pods that were bound to a machine which cannot align them.
	tempted int
	// renewed counts the renewals of Leases, and busy is how long the scheduler has had work.
	renewed int
	busy    time.Duration
}

func newFleet(w workload, machines []*machine, exact bool) (*fleet, error) {
	f := &fleet{Server: standin.New(), workload: w, exact: exact, byName: map[string]*machine{}, random: rand.New(rand.NewPCG(1, 1))}
	f.Put(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespaceDefault}})
	for _, original := range machines {
		m := original.clone()
		f.machines, f.byName[m.name] = append(f.machines, m), m
		f.Put(m.node())
		for _, pod := range m.pods {
			f.Put(pod)
			if _, aligned := pod.Spec.Containers[0].Resources.Limits[nic]; aligned && w.reports != noReports && !w.stuck {
				f.movable = append(f.movable, pod)
			}
		}
		f.renewLease(m)
		if err := f.report(m); err != nil {
			return f, err
		}
	}
	return f, nil
}

func (f *fleet) report(m *machine) error {
	switch {
	case !f.exact:
	case f.workload.reports == byAgent:
		f.Put(m.snapshot())
	case f.workload.reports == byExporter:
		topology, err := m.topology()
		if err != nil {
			return err
		}
		f.Put(topology)
	}
	return nil
}

func (f *fleet) renewLease(m *machine) {
	if f.exact && f.workload.reports == byAgent {
		lease := objects.AgentLease(m.name)
		*lease.Spec.LeaseDurationSeconds = 24 * 3600 // The scheduler is frozen for much of the time.
		f.Put(lease)
	}
}

// renewLeasesDue renews each Lease once for every minute that the scheduler has worked, as agents do.
func (f *fleet) renewLeasesDue(worked time.Duration) {
	for ; f.renewed < int(worked.Minutes()*float64(len(f.machines))); f.renewed++ {
		f.renewLease(f.machines[f.renewed%len(f.machines)])
	}
}

// turn deletes some pods, creates as many, and returns once the scheduler has dealt with those.
func (f *fleet) turn(ctx context.Context, count int) error {
	began := time.Now()
	defer func() { f.busy += time.Since(began) }()
	if err := f.deleteSome(count); err != nil {
		return err
	}
	waiting := map[string]*v1.Pod{}
	for range count {
		pod := newPod(fmt.Sprint("pod-", f.created), f.workload.container(f.created))
		if f.created++; f.workload.choosy {
			pod.Spec.Affinity = objects.Prefer("a-node-that-has-gone")
		}
		waiting[pod.Name] = pod
		f.Put(pod)
	}
	var inFlight []*v1.Pod
	for events, progressed := 0, time.Now(); len(waiting) > 0 || events < count; {
		due := false
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(lull):
			if due = true; time.Since(progressed) > patience {
				return fmt.Errorf("%d of %d pods were not dealt with", len(waiting), count)
			}
		case write := <-f.Writes:
			progressed = time.Now()
			switch pod := waiting[write.Pod]; {
			case write.Event:
				events++
			case pod == nil:
			case write.BoundTo != "" && f.workload.stuck:
				return fmt.Errorf("%s should fit nowhere, and was bound to %s", pod.Name, write.BoundTo)
			case write.BoundTo != "":
				delete(waiting, pod.Name)
				inFlight = append(inFlight, boundTo(write.BoundTo, *pod))
				f.Put(inFlight[len(inFlight)-1])
			default:
				if err := f.hold(waiting, pod, write.StatusPatch); err != nil {
					return err
				}
			}
		}
		f.renewLeasesDue(f.busy + time.Since(began))
		if due || len(inFlight) == bindsInFlight || len(waiting) == 0 {
			if err := f.start(inFlight); err != nil {
				return err
			}
			inFlight = nil
		}
	}
	return nil
}

func (f *fleet) deleteSome(count int) error {
	for range min(count, len(f.movable)) {
		i := f.random.IntN(len(f.movable))
		pod := f.movable[i]
		f.movable = slices.Delete(f.movable, i, i+1)
		f.Delete(pod)
		if m := f.byName[pod.Spec.NodeName]; m != nil {
			m.remove(pod.UID)
			if err := f.report(m); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *fleet) hold(waiting map[string]*v1.Pod, pod *v1.Pod, patch []byte) error {
	before, encodeErr := json.Marshal(pod)
	after, patchErr := strategicpatch.StrategicMergePatch(before, patch, pod)
	held := &v1.Pod{}
	if err := errors.Join(encodeErr, patchErr, json.Unmarshal(after, held)); err != nil {
		return err
	}
	f.Put(held)
	if waiting[pod.Name] = held; f.workload.stuck {
		delete(waiting, pod.Name)
		f.movable = append(f.movable, held)
	}
	return nil
}

// start fails if a kubelet would reject one of Headroom's pods.
func (f *fleet) start(pods []*v1.Pod) error {
	var changed []*machine
	for _, bound := range pods {
		pod, m := started(*bound), f.byName[bound.Spec.NodeName]
		if m.lopsided {
			f.tempted++
		}
		if f.exact && f.workload.reports != noReports {
			if err := m.admit(pod); err != nil {
				return err
			}
		}
		f.Put(pod)
		if f.movable = append(f.movable, pod); !slices.Contains(changed, m) {
			changed = append(changed, m)
		}
	}
	for _, m := range changed {
		if err := f.report(m); err != nil {
			return err
		}
	}
	return nil
}
