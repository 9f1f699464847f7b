package fit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/multus"
)

// addNetworks gives the next pod the devices and the node selector of its Multus networks.
func (p *plan) addNetworks(ctx context.Context, c *source.Cluster) {
	previewed := p.preview.Pod().Spec
	injected := p.preview.SchedulerName() != "" && slices.ContainsFunc(previewed.Volumes, func(v v1.Volume) bool { return v.Name == multus.InjectedVolume })
	needs, known := p.networkNeeds(ctx, c)
	p.unsure = p.unsure || !known && !injected
	if len(needs.NodeSelector) > 0 {
		p.model.Spec.NodeSelector = labels.Merge(p.model.Spec.NodeSelector, needs.NodeSelector)
	}
	// Without a dry run, devices that the pod seems to have are those of a running pod, whose networks may have been others.
	dryRun := p.preview.SchedulerName() != ""
	for _, name := range slices.Sorted(maps.Keys(needs.Devices)) {
		count := needs.Devices[name]
		if i := multus.Holder(&p.Template.Spec, name); i >= 0 {
			if asked := declared(&previewed, name); asked < count {
				p.notes = append(p.notes, fmt.Sprintf("Its networks need %d of %s, but it asks for %d, and the injector adds none to a pod that asks for some.", count, name, asked))
			}
			continue
		}
		if dryRun && multus.Holder(&previewed, name) >= 0 {
			continue
		}
		give := func(spec *v1.PodSpec) { multus.Give(spec, name, count) }
		p.model = p.model.DeepCopy()
		give(&p.model.Spec)
		p.preview.Amend(give)
		note := fmt.Sprintf("Its networks bring each pod %d of %s, counted as the network resources injector would add them.", count, name)
		if dryRun {
			note += " Nothing added them in a dry run: without that injector, ask for them in its resources."
		}
		p.notes = append(p.notes, note)
	}
}

func declared(spec *v1.PodSpec, name v1.ResourceName) (count int64) {
	for _, c := range spec.Containers {
		limit := c.Resources.Limits[name]
		count += limit.Value()
	}
	return count
}

func (p *plan) networkNeeds(ctx context.Context, c *source.Cluster) (needs multus.Needs, known bool) {
	known = true
	for _, key := range []string{multus.DefaultNetworkAnnotation, multus.NetworksAnnotation} {
		networks, err := multus.Parse(p.Template.Annotations[key], p.Ref.Namespace)
		if err != nil {
			p.lacksNetwork(c, fmt.Sprintf("in the annotation %s, %v", key, err))
		}
		for _, network := range networks {
			switch definition := p.tenant.network(ctx, c, network); {
			case definition.found:
				needs.Attach(definition.annotations)
			case !definition.known:
				known = false
			case key == multus.NetworksAnnotation: // Multus looks for a default network in a namespace of its own.
				p.lacksNetwork(c, fmt.Sprintf("the NetworkAttachmentDefinition %s/%s is neither in the files nor in the cluster", network.Namespace, network.Name))
			}
		}
	}
	return needs, known
}

// lacksNetwork records what keeps the injector from admitting a pod, and Multus from starting it.
func (p *plan) lacksNetwork(c *source.Cluster, reason string) {
	if _, err := c.Mapper.RESTMapping(multus.Definition); err == nil {
		p.tenant.unnetworked[p.Workload] = reason
	} else {
		p.notes = append(p.notes, "The cluster has no Multus, and not all of its networks are counted: "+reason+".")
	}
}

// definition is what could be read of a NetworkAttachmentDefinition.
type definition struct {
	annotations  map[string]string
	found, known bool
}

func (t *tenant) network(ctx context.Context, c *source.Cluster, network multus.Network) definition {
	for _, applied := range slices.Backward(overlay[*metav1.PartialObjectMetadata](nil, t.companions, network.Namespace)) {
		if applied.Name == network.Name {
			return definition{applied.Annotations, true, true}
		}
	}
	d, read := t.networks[network]
	if !read {
		ref := answer.Ref{Group: multus.Definition.Group, Kind: multus.Definition.Kind, Namespace: network.Namespace, Name: network.Name}
		live, known := c.Document(ctx, ref, "", "the devices of networks are not counted")
		if d.known = known; live != nil {
			d.annotations, d.found = live.GetAnnotations(), true
		}
		t.networks[network] = d
	}
	return d
}
