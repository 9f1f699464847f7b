package source

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/simulate"
	"headroom.internal/headroom/internal/state/stock"
)

// Scene is what a simulation is about.
type Scene struct {
	// Pods are like those that will be tried. They decide what is read, and how much of it is kept.
	Pods []*v1.Pod
	// Removable are the pods that may be taken off their nodes.
	Removable map[types.UID]bool
	// Applied are objects to take as existing.
	Applied []runtime.Object
	// Evicts tells that it matters which scheduler places each pod, and in which mode.
	Evicts bool
	// Like names a node of which copies may be added.
	Like string
}

// Simulation is a simulator over what the user may read of the cluster.
type Simulation struct {
	*simulate.Simulator
	// Complete is false when the user may not read something that bears on the pods. What is refused then
	// is still refused, as a rule, but what is accepted may not fit.
	Complete bool
	// NodesKnown is false when the simulator has no nodes because they may not be read.
	NodesKnown bool
}

// Simulate reads what the scene needs. It returns nil after a failure. Pass the simulator's Err to Fail when done with it.
func (c *Cluster) Simulate(ctx context.Context, scene Scene) *Simulation {
	return c.Prepare(ctx, scene)[0]()
}

// Prepare reads the nodes and their pods once for several scenes. It returns a function for each, which does the rest of Simulate.
func (c *Cluster) Prepare(ctx context.Context, scenes ...Scene) (simulations []func() *Simulation) {
	needs := make([]*simulate.Needs, len(scenes))
	for i, scene := range scenes {
		needs[i] = simulate.NeedsOf(scene.Pods)
	}
	zones := slices.ContainsFunc(needs, func(n *simulate.Needs) bool { return n.Zones })
	census := c.Census(ctx, Query{Zones: zones, Keep: func(pod *v1.Pod, node *v1.Node) (keep bool) {
		// Every scene sees every pod, which may add to its needs.
		for i, scene := range scenes {
			keep = needs[i].Keeps(pod, node) || keep || scene.Removable[pod.UID] || node.Name == scene.Like && admission.ComesWithNode(pod)
		}
		return keep
	}})
	for i, scene := range scenes {
		simulations = append(simulations, func() *Simulation { return c.simulateOn(ctx, needs[i], census, scene) })
	}
	return simulations
}

func (c *Cluster) simulateOn(ctx context.Context, needs *simulate.Needs, census *Census, scene Scene) *Simulation {
	copied, complete := simulate.Cluster{}, false
	if census.NodesKnown {
		copied, complete = c.copyFor(ctx, needs, census, scene)
	}
	if c.err != nil {
		return nil
	}
	simulator, err := simulate.New(ctx, copied)
	if err != nil {
		c.Fail(err)
		return nil
	}
	return &Simulation{Simulator: simulator, Complete: complete, NodesKnown: census.NodesKnown}
}

func (c *Cluster) copyFor(ctx context.Context, needs *simulate.Needs, census *Census, scene Scene) (copied simulate.Cluster, complete bool) {
	copied.Applied, copied.Like, copied.RuntimeClasses = scene.Applied, scene.Like, c.RuntimeClasses(ctx)
	for _, n := range census.Nodes {
		copied.Nodes = append(copied.Nodes, simulate.Node{Object: n.Node, Pods: n.Pods(), Knowledge: n.Knowledge})
	}
	for _, nominee := range census.Nominees {
		// A workload's own pods that have no node are tried anew.
		if !scene.Removable[nominee.UID] {
			copied.Nominees = append(copied.Nominees, nominee)
		}
	}
	if needs.Extended() || scene.Evicts {
		copied.Profiles = c.Profiles(ctx)
	}
	if scene.Evicts {
		copied.Namespace = func(name string) *v1.Namespace { return c.NamespaceForMode(ctx, name) }
	}
	copied.ClaimTemplate = func(namespace, name string) *resourcev1.ResourceClaimTemplate {
		read := Read{Resource: "resourceclaimtemplates", Namespace: namespace, Effect: "claims made from them count as missing"}
		template, _ := Get(ctx, c, read, c.ResourceV1().ResourceClaimTemplates(namespace).Get, name)
		return template
	}

	r := &objectReader{cluster: c}
	namespacesKnown := !needs.Namespaces ||
		r.read(ctx, "namespaces", "affinity to other namespaces is not checked", untyped(c.CoreV1().Namespaces().List))
	copied.Unread = simulate.Unread{
		Pods:    needs.Affinity && !census.PodsKnown,
		Volumes: needs.Volumes && !r.readAll(ctx, stock.VolumeListings(c.Interface), "volumes are not checked"),
		Devices: !r.readDevices(ctx, needs),
	}
	copied.Objects = r.objects
	return copied, census.PodsKnown && namespacesKnown && copied.Unread == simulate.Unread{}
}

// objectReader collects the objects that the stock filters read. Its methods tell whether they saw them all.
type objectReader struct {
	cluster *Cluster
	objects []runtime.Object
}

func (r *objectReader) read(ctx context.Context, resource, effect string, list Lister[runtime.Object]) bool {
	return Each(ctx, r.cluster, Read{Resource: resource, Effect: effect}, list, metav1.ListOptions{}, func(object Object) {
		object.SetManagedFields(nil)
		r.objects = append(r.objects, object)
	})
}

func (r *objectReader) readAll(ctx context.Context, lists []stock.Listing, effect string) bool {
	return !slices.ContainsFunc(lists, func(l stock.Listing) bool { return !r.read(ctx, l.Resource, effect, l.List) })
}

func (r *objectReader) readDevices(ctx context.Context, needs *simulate.Needs) bool {
	const effect = "DRA devices are not checked"
	api := r.cluster.ResourceV1()
	if !needs.DeviceClasses() {
		return true
	}
	classes, known := All[*resourcev1.DeviceClass](ctx, r.cluster, Read{Resource: "deviceclasses", Effect: effect}, api.DeviceClasses().List)
	for _, class := range classes {
		r.objects = append(r.objects, class)
	}
	// Without the classes, extended resources can still be judged as those of device plugins.
	return !needs.Devices(classes) || known && r.readAll(ctx, stock.DeviceListings(r.cluster.Interface), effect)
}
