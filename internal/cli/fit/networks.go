package fit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"

	"headroom.internal/headroom/internal/cli/answer"
	"headroom.internal/headroom/internal/cli/manifest"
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
	if known {
		p.dropFormerDevices(ctx, c, needs, dryRun)
	}
	for _, name := range slices.Sorted(maps.Keys(needs.Devices)) {
		count := needs.Devices[name]
		if i := multus.Holder(&p.Template.Spec, name); i >= 0 {
			if asked := declared(&previewed, name); asked < count {
				p.notes = append(p.notes, fmt.Sprintf("Its networks need %d of %s, but it asks for %d, and the injector adds none to a pod that asks for some.", count, name, asked))
			}
			continue
		}
		if dryRun && multus.Holder(&p.model.Spec, name) >= 0 {
			continue
		}
		p.amend(func(spec *v1.PodSpec) { multus.Give(spec, name, count) })
		note := fmt.Sprintf("Its networks bring each pod %d of %s, counted as the network resources injector would add them.", count, name)
		if dryRun && !injected {
			note += " Nothing added them in a dry run: without that injector, ask for them in its resources."
		}
		p.notes = append(p.notes, note)
	}
}

func (p *plan) amend(edit func(*v1.PodSpec)) {
	p.model = p.model.DeepCopy()
	edit(&p.model.Spec)
	p.preview.Amend(edit)
}

// dropFormerDevices takes from the next pod what the injector gave it for networks, or definitions, that the files replace.
// A dry run goes by the cluster's definitions, and an estimate by the pods that exist.
func (p *plan) dropFormerDevices(ctx context.Context, c *source.Cluster, needs multus.Needs, dryRun bool) {
	var added []v1.ResourceName
	plain := p.rules.Pod(p.Template)
	for name := range p.model.Spec.Containers[0].Resources.Limits {
		if v1helper.IsExtendedResourceName(name) && multus.Holder(&plain.Spec, name) < 0 && declared(&p.model.Spec, name) != needs.Devices[name] {
			added = append(added, name)
		}
	}
	if len(added) == 0 {
		return
	}
	annotated := []map[string]string{p.Template.Annotations}
	if !dryRun {
		annotated = nil
		for _, pod := range slices.Concat(p.current, p.old) {
			annotated = append(annotated, pod.Annotations)
		}
	}
	former, known := p.tenant.liveNeeds(ctx, c, annotated)
	for _, name := range added {
		certain := former.Devices[name] > 0 || needs.Devices[name] > 0
		if certain || !known {
			p.amend(func(spec *v1.PodSpec) { multus.Take(spec, name) })
		}
		if !certain && !known {
			p.unsure = true
			p.notes = append(p.notes, fmt.Sprintf("Its %s is not counted, as it may have come from a network whose definition cannot be read.", name))
		}
	}
}

// liveNeeds is what the cluster's own definitions ask for the networks in some pods' annotations.
func (t *tenant) liveNeeds(ctx context.Context, c *source.Cluster, annotated []map[string]string) (needs multus.Needs, known bool) {
	known = true
	for _, annotations := range annotated {
		for _, key := range []string{multus.DefaultNetworkAnnotation, multus.NetworksAnnotation} {
			networks, _ := multus.Parse(annotations[key], t.namespace) // What cannot be parsed brings no device.
			for _, network := range networks {
				d := t.liveNetwork(ctx, c, network)
				needs.Attach(d.annotations)
				known = known && (d.found || d.known && key == multus.DefaultNetworkAnnotation)
			}
		}
	}
	return needs, known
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
			case definition.maker != "":
				known, p.unsure = false, true
				p.notes = append(p.notes, fmt.Sprintf("The devices of its network %s are not known until an operator has acted on %s.", network.Name, definition.maker))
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
		p.unsure = true
		p.notes = append(p.notes, "The cluster has no Multus, and not all of its networks are counted: "+reason+".")
	}
}

// definition is what could be read of a NetworkAttachmentDefinition.
type definition struct {
	annotations  map[string]string
	found, known bool
	// maker names the object of the files from which an operator has yet to make it, or to change it.
	maker string
}

func (t *tenant) network(ctx context.Context, c *source.Cluster, network multus.Network) definition {
	for _, applied := range slices.Backward(overlay[*metav1.PartialObjectMetadata](nil, t.companions, network.Namespace)) {
		if applied.Name == network.Name {
			return definition{annotations: applied.Annotations, found: true, known: true}
		}
	}
	live := t.liveNetwork(ctx, c, network)
	for _, maker := range t.networkMakers {
		namespace, _, _ := unstructured.NestedString(maker.Object, "spec", "networkNamespace")
		if maker.GetName() != network.Name || namespace != "" && namespace != network.Namespace {
			continue
		}
		// The operator puts a prefix of its own before the name of the pool.
		pool, _, _ := unstructured.NestedString(maker.Object, "spec", "resourceName")
		if !live.found || pool != "" && !strings.HasSuffix("/"+live.annotations[multus.ResourceAnnotation], "/"+pool) {
			return definition{maker: manifest.RefOf(maker.Unstructured).String()}
		}
	}
	return live
}

func networkMakers(bundle *manifest.Bundle) []manifest.Document {
	return slices.DeleteFunc(slices.Clone(bundle.Documents), func(d manifest.Document) bool { return !multus.MakesDefinition(d.GroupVersionKind().GroupKind()) })
}

func (t *tenant) liveNetwork(ctx context.Context, c *source.Cluster, network multus.Network) definition {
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
