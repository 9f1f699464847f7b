package usage

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
)

// AddPromises sets what the quotas of all namespaces promise beside what the nodes have.
func AddPromises(ctx context.Context, c *source.Cluster, quotas *answer.Quotas) {
	// A sum over some of the namespaces would pass for the whole.
	if slices.ContainsFunc(quotas.Missing, func(gap answer.Gap) bool { return gap.Resource == "resourcequotas" }) {
		return
	}
	quotas.LimitsOnly = limitsOnly(quotas.Quotas)
	if quotas.Promises = promised(quotas.Quotas); len(quotas.Promises) == 0 {
		return
	}
	census := c.Census(ctx, source.Query{})
	books := Open(ctx, c, census)
	var nodes []answer.Node
	for _, node := range census.Nodes {
		nodes = append(nodes, books.Node(node, NodesQuery{}))
	}
	quotas.Missing = c.Header("").Missing
	devicesUnread := slices.ContainsFunc(quotas.Missing, func(gap answer.Gap) bool { return gap.Resource == "resourceslices" || gap.Resource == "deviceclasses" })
	for i := range quotas.Promises {
		p := &quotas.Promises[i]
		name := v1.ResourceName(p.Resource)
		// DRA's devices are counted by driver, which does not tell how many of them a class selects.
		if !census.NodesKnown || books.devices.backs[name] {
			continue
		}
		if setSupply(p, nodes); devicesUnread && v1helper.IsExtendedResourceName(name) && p.Allocatable.IsZero() {
			p.Allocatable, p.Free, p.Short = nil, nil, nil
		}
	}
}

// limitsOnly names the namespaces in which a resource has a quota on its limits and none on its requests.
func limitsOnly(quotas []answer.Quota) []string {
	type key struct{ namespace, resource string }
	limited, requested := sets.New[key](), sets.New[key]()
	for _, q := range quotas {
		for _, line := range q.Resources {
			if name, found := strings.CutPrefix(line.Name, "limits."); found {
				limited.Insert(key{q.Namespace, name})
			} else if name, found := nodeResource(line.Name); found {
				requested.Insert(key{q.Namespace, name})
			}
		}
	}
	namespaces := sets.New[string]()
	for k := range limited.Difference(requested) {
		namespaces.Insert(k.namespace)
	}
	return sets.List(namespaces)
}

// bound is the tightest of some quotas that govern the same pods.
type bound struct{ hard, unused resource.Quantity }

func promised(quotas []answer.Quota) (promises []answer.Promise) {
	// bounds are by resource, namespace and scopes.
	bounds := map[string]map[string]map[string]bound{}
	for _, q := range quotas {
		scopes := fmt.Sprint(slices.Sorted(slices.Values(q.Scopes)))
		for _, line := range q.Resources {
			name, requested := nodeResource(line.Name)
			if !requested {
				continue
			}
			if bounds[name] == nil {
				bounds[name] = map[string]map[string]bound{}
			}
			if bounds[name][q.Namespace] == nil {
				bounds[name][q.Namespace] = map[string]bound{}
			}
			b := bound{line.Hard, line.Hard}
			if line.Headroom != nil {
				b.unused = notNegative(*line.Headroom)
			}
			if other, found := bounds[name][q.Namespace][scopes]; found {
				b = bound{least(b.hard, other.hard), least(b.unused, other.unused)}
			}
			bounds[name][q.Namespace][scopes] = b
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bounds)) {
		p := answer.Promise{Resource: name, Namespaces: len(bounds[name])}
		for _, namespace := range slices.Sorted(maps.Keys(bounds[name])) {
			byScopes := bounds[name][namespace]
			// A quota with no scope bounds the whole namespace. Without one, those of different scopes add up.
			if whole, found := byScopes["[]"]; found {
				byScopes = map[string]bound{"": whole}
			}
			for _, scopes := range slices.Sorted(maps.Keys(byScopes)) {
				p.Promised.Add(byScopes[scopes].hard)
				p.Unused.Add(byScopes[scopes].unused)
			}
		}
		promises = append(promises, p)
	}
	return promises
}

// nodeResource is the resource of a node whose requests a quota's key limits, if there is one.
func nodeResource(key string) (name string, found bool) {
	name, prefixed := strings.CutPrefix(key, v1.DefaultResourceRequestsPrefix)
	native := []v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage, v1.ResourcePods}
	r := v1.ResourceName(name)
	return name, slices.Contains(native, r) || v1helper.IsHugePageResourceName(r) || prefixed && v1helper.IsExtendedResourceName(r)
}

func setSupply(p *answer.Promise, nodes []answer.Node) {
	p.Allocatable, p.Free = &resource.Quantity{}, &resource.Quantity{}
	for _, node := range nodes {
		i := slices.IndexFunc(node.Resources, func(r answer.Resource) bool { return r.Name == p.Resource && r.Allocatable != nil })
		if i < 0 || node.State != answer.NodeReady {
			continue
		}
		p.Allocatable.Add(*node.Resources[i].Allocatable)
		if free := node.Resources[i].Free; free == nil {
			p.Free = nil
		} else if p.Free != nil && !node.Cordoned {
			p.Free.Add(*free)
		}
	}
	if p.Free != nil {
		short := p.Unused.DeepCopy()
		short.Sub(*p.Free)
		p.Short = new(notNegative(short))
	}
}

func least(a, b resource.Quantity) resource.Quantity {
	if a.Cmp(b) < 0 {
		return a
	}
	return b
}

func notNegative(amount resource.Quantity) resource.Quantity {
	if amount.Sign() < 0 {
		return resource.Quantity{}
	}
	return amount
}
