package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/scheduler/cluster"
	"headroom.internal/headroom/internal/state/nodes"
	"headroom.internal/headroom/pkg/apis/nodefacts/v1alpha1"
	"headroom.internal/headroom/test/embedded"
	"headroom.internal/headroom/test/objects"
)

// A fleet is a scheduler with its machines, each of which reports a change before the next pod comes.
type fleet struct {
	scheduler *embedded.Scheduler
	machines  map[string]*v1alpha1.NodeFacts
	updates   chan *v1alpha1.NodeFacts
	// seen gets a value when the scheduler has taken in an update.
	seen chan struct{}
}

// factsOf gives a machine two equal zones, or one if it has a single GPU. Its memory is not pinned.
func factsOf(name string, s size, policy string) *v1alpha1.NodeFacts {
	zones := min(s.gpus, 2)
	facts := objects.ZonedFacts(name, slices.Repeat([]int{s.cpus / zones}, zones)...)
	facts.Spec.Kubelet.TopologyManagerPolicy = policy
	facts.Spec.Devices = objects.EvenDevices(gpu, zones, s.gpus/zones)
	return facts
}

func newFleet(ctx context.Context, t trace, s scoring) (*fleet, error) {
	f := &fleet{machines: map[string]*v1alpha1.NodeFacts{}, updates: make(chan *v1alpha1.NodeFacts), seen: make(chan struct{}, 1)}
	var all []runtime.Object
	var facts []*v1alpha1.NodeFacts
	for i, size := range t.machines {
		name := fmt.Sprint("node-", i)
		f.machines[name] = factsOf(name, size, t.policy)
		facts = append(facts, f.machines[name])
		all = append(all, &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}, Status: v1.NodeStatus{Allocatable: objects.Resources("pods=110 " + size.String())}})
	}
	server := httptest.NewServer(embedded.ServeReports(facts, f.updates))
	context.AfterFunc(ctx, server.Close)
	profile := fmt.Sprintf("{schedulerName: %s, plugins: {multiPoint: {enabled: [%s], disabled: [{name: DefaultPreemption}]}}, pluginConfig: [%s]}", names.Scheduler, s.plugins, s.pluginConfig)
	var err error
	if f.scheduler, err = embedded.WithProfile(ctx, fake.NewClientset(all...), &rest.Config{Host: server.URL}, profile); err != nil {
		return nil, err
	}
	state, err := cluster.For(ctx, f.scheduler)
	if err != nil {
		return nil, err
	}
	state.WaitUntilReady(ctx)
	state.Observe(nodes.Observer{Knowledge: func(string) { f.seen <- struct{}{} }})
	return f, nil
}

// schedule tells whether the pod runs aligned.
func (f *fleet) schedule(ctx context.Context, pod *v1.Pod) (bool, error) {
	attempt, err := f.scheduler.Try(ctx, pod)
	if err != nil || attempt.Node == "" {
		return false, err
	}
	facts := f.machines[attempt.Node].DeepCopy()
	if landing, err := embedded.Admit(facts, pod); err != nil || landing.Alignment == numa.Split {
		return false, err
	}
	pod.Spec.NodeName, pod.Status.StartTime = attempt.Node, new(metav1.Now())
	if err := f.scheduler.Cache().AddPod(klog.Logger{}, pod); err != nil {
		return false, err
	}
	return true, f.publish(ctx, facts)
}

func (f *fleet) remove(ctx context.Context, pod *v1.Pod) error {
	facts := f.machines[pod.Spec.NodeName].DeepCopy()
	facts.Spec.Pods = slices.DeleteFunc(facts.Spec.Pods, func(h v1alpha1.PodHolding) bool { return h.UID == pod.UID })
	if err := f.scheduler.Cache().RemovePod(klog.Logger{}, pod); err != nil {
		return err
	}
	return f.publish(ctx, facts)
}

func (f *fleet) publish(ctx context.Context, facts *v1alpha1.NodeFacts) error {
	facts.Generation++
	facts.ResourceVersion, f.machines[facts.Name] = fmt.Sprint(facts.Generation), facts
	select {
	case f.updates <- facts:
	case <-ctx.Done():
	}
	select {
	case <-f.seen:
	case <-ctx.Done():
	}
	return ctx.Err()
}
