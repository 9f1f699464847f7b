// Package usage keeps the accounts: what each node and each quota has, and what is taken.
package usage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/refusal"
	"headroom.internal/headroom/internal/model/resources"
	"headroom.internal/headroom/internal/model/zoneset"
)

// NodesQuery is what the user asked of "nodes".
type NodesQuery struct {
	Name, Selector string
	Zones, Pods    bool
}

// Nodes gives the accounts of the chosen nodes.
func Nodes(ctx context.Context, c *source.Cluster, q NodesQuery) answer.Nodes {
	census := c.Census(ctx, source.Query{Name: q.Name, Selector: q.Selector, Zones: q.Zones,
		Keep: func(pod *v1.Pod, _ *v1.Node) bool { return q.Pods || resourcehelper.IsPodResizeDeferred(pod) }})
	if q.Name != "" && census.NodesKnown && len(census.Nodes) == 0 {
		c.Fail(fmt.Errorf("there is no node %q", q.Name))
	}
	books := Open(ctx, c, census)
	result := answer.Nodes{SharedDevices: books.devices.of("")}
	for _, node := range census.Nodes {
		result.Nodes = append(result.Nodes, books.Node(node, q))
	}
	result.Totals = Totals(result.Nodes)
	result.Header = c.Header("Nodes")
	return result
}

// Books gives the accounts of a census's nodes.
type Books struct {
	census  *source.Census
	devices *devices
}

// Open reads what a census lacks: the devices of DRA.
func Open(ctx context.Context, c *source.Cluster, census *source.Census) Books {
	books := Books{census: census, devices: &devices{}}
	if census.NodesKnown {
		books.devices = readDevices(ctx, c)
	}
	return books
}

// Node gives the accounts of one node.
func (b Books) Node(node *source.Node, q NodesQuery) answer.Node {
	kubelet := node.Admission()
	result := answer.Node{Name: node.Name, State: answer.NodeUnread, Cordoned: node.Spec.Unschedulable,
		Resources: append(b.resources(kubelet), b.devices.of(node.Name)...)}
	if b.census.NodesKnown {
		result.State, _ = source.State(node.Node)
	}
	for _, taint := range node.Spec.Taints {
		result.Taints = append(result.Taints, taint.ToString())
	}
	// A static pod is known to be hidden only when its mirror would have been seen.
	var hidden []admission.StaticPod
	if b.census.PodsKnown {
		hidden = kubelet.HiddenPods()
	}
	result.HiddenStaticPods, result.Notes = len(hidden), notes(result, node.Kept)
	if q.Zones {
		result.Zones, result.ZonesUnknown = b.zones(kubelet)
	}
	if q.Pods {
		result.Pods = b.holders(node, hidden)
		if kubelet.Source() == refusal.Topology {
			result.PodZonesUnknown = "a topology exporter reports only the sum of each zone, and Headroom's agent would report each pod"
		}
	}
	return result
}

func (b Books) resources(node *admission.Node) []answer.Resource {
	names := resources.FromList(node.Object().Status.Allocatable)
	for name, amount := range node.Requested() {
		if amount > 0 {
			names[name] = amount
		}
	}
	var resources []answer.Resource
	for name := range names {
		allocatable, listed := node.Allocatable(name)
		if allocatable == 0 && b.devices.backs[name] {
			continue // Its devices are counted under their driver.
		}
		r := answer.Resource{Name: string(name), Unlisted: b.census.NodesKnown && !listed}
		if b.census.NodesKnown {
			r.Allocatable = answer.Quantity(name, allocatable)
		}
		switch requested := answer.Quantity(name, node.Requested()[name]); {
		case b.census.PodsKnown:
			r.Requested = requested
		case !requested.IsZero():
			r.RequestedAtLeast = requested
		}
		if b.census.NodesKnown && b.census.PodsKnown {
			r = withoutHostPages(r, node, admission.AllZones, node.Free(name))
		}
		resources = append(resources, r)
	}
	slices.SortFunc(resources, compareResources)
	return resources
}

// familiar are the resources that every node has, in the order in which people look for them.
var familiar = []string{string(v1.ResourceCPU), string(v1.ResourceMemory), string(v1.ResourceEphemeralStorage), string(v1.ResourcePods)}

func compareResources(a, b answer.Resource) int {
	rank := func(r answer.Resource) int {
		if r.DRA {
			return len(familiar) + 2
		}
		if i := slices.Index(familiar, r.Name); i >= 0 {
			return i
		}
		if strings.HasPrefix(r.Name, v1.ResourceHugePagesPrefix) {
			return len(familiar)
		}
		return len(familiar) + 1
	}
	return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name))
}

func account(name v1.ResourceName, allocatable, requested int64) answer.Resource {
	return answer.Resource{Name: string(name), Allocatable: answer.Quantity(name, allocatable),
		Requested: answer.Quantity(name, requested), Free: answer.Quantity(name, max(0, allocatable-requested))}
}

// withoutHostPages sets Free to what the kubelet counts as free, less the hugepages that the host has taken.
func withoutHostPages(r answer.Resource, node *admission.Node, zones uint64, free int64) answer.Resource {
	name := v1.ResourceName(r.Name)
	r.Free = answer.Quantity(name, node.Mappable(name, zones, free))
	if taken := node.TakenByHost(name, zones); taken > 0 {
		r.TakenByHost = answer.Quantity(name, taken)
	}
	return r
}

func (b Books) holders(node *source.Node, hidden []admission.StaticPod) (holders []answer.Holder) {
	for _, pod := range node.Kept {
		holders = append(holders, answer.Holder{Namespace: pod.Namespace, Name: pod.Name, Requests: quantities(resources.Of(pod)),
			Devices: b.devices.held[pod.UID], Terminating: pod.DeletionTimestamp != nil, Zones: shares(node.Knowledge.Shares(pod))})
	}
	for _, pod := range hidden {
		holders = append(holders, answer.Holder{Namespace: pod.Namespace, Name: pod.Name, Requests: quantities(pod.Requests), Hidden: true,
			Zones: shares(node.Knowledge.SharesOf(pod.UID))})
	}
	return holders
}

func shares(held []numa.Share) (shares []answer.Share) {
	for _, share := range held {
		shares = append(shares, answer.Share{IDs: zoneset.List(share.Zones), Holds: quantities(share.Held)})
	}
	return shares
}

func quantities(amounts resources.Amounts) map[string]resource.Quantity {
	quantities := map[string]resource.Quantity{}
	for name, amount := range amounts {
		if name != v1.ResourcePods && amount != 0 {
			quantities[string(name)] = *answer.Quantity(name, amount)
		}
	}
	return quantities
}

// Totals sums the nodes' accounts. What one node is short of is not taken from what another has free.
func Totals(nodes []answer.Node) []answer.Resource {
	type key struct {
		name string
		dra  bool
	}
	totals := map[key]answer.Resource{}
	for _, node := range nodes {
		for _, r := range node.Resources {
			if r.Unlisted {
				continue
			}
			total := totals[key{r.Name, r.DRA}]
			totals[key{r.Name, r.DRA}] = answer.Resource{Name: r.Name, DRA: r.DRA,
				Allocatable: sum(total.Allocatable, r.Allocatable), Requested: sum(total.Requested, r.Requested),
				Free: sum(total.Free, r.Free), TakenByHost: sum(total.TakenByHost, r.TakenByHost),
				RequestedAtLeast: sum(total.RequestedAtLeast, r.RequestedAtLeast)}
		}
	}
	return slices.SortedFunc(maps.Values(totals), compareResources)
}

// sum is nil only if both are. What is unknown is so on every node alike.
func sum(a, b *resource.Quantity) *resource.Quantity {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	total := a.DeepCopy()
	total.Add(*b)
	return &total
}
