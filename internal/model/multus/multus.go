// Package multus says what a pod's Multus networks add to it. It follows the default settings of the network resources
// injector (k8snetworkplumbingwg/network-resources-injector, pkg/webhook).
package multus

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// NetworksAnnotation on a pod lists its further networks, and DefaultNetworkAnnotation names its first.
	NetworksAnnotation       = "k8s.v1.cni.cncf.io/networks"
	DefaultNetworkAnnotation = "v1.multus-cni.io/default-network"
	// ResourceAnnotation on a definition names the device of which each attachment takes one.
	ResourceAnnotation = "k8s.v1.cni.cncf.io/resourceName"
	// NodeSelectorAnnotation on a definition holds one label, as key=value, that the pod's node must have.
	NodeSelectorAnnotation = "k8s.v1.cni.cncf.io/nodeSelector"
	// InjectedVolume is what the injector gives every pod whose networks have devices.
	InjectedVolume = "podnetinfo"
)

// Definition is the kind that describes a network.
var Definition = schema.GroupKind{Group: "k8s.cni.cncf.io", Kind: "NetworkAttachmentDefinition"}

// MakesDefinition tells whether an operator is likely to make a definition of the same name from an object of a kind,
// as from a SriovNetwork, a MacvlanNetwork or a UserDefinedNetwork.
func MakesDefinition(kind schema.GroupKind) bool { return strings.HasSuffix(kind.Kind, "Network") }

// Network names a definition.
type Network struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Parse reads an annotation, which is either JSON or a list such as "a, other/b@eth1". A network that is attached
// twice comes twice. One that names no namespace gets the given one.
func Parse(text, namespace string) (networks []Network, err error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	if json.Unmarshal([]byte(text), &networks) != nil {
		networks = nil
		for item := range strings.SplitSeq(text, ",") {
			item, _, _ = strings.Cut(strings.TrimSpace(item), "@")
			network := Network{Name: item}
			if own, name, found := strings.Cut(item, "/"); found {
				network = Network{own, name}
			}
			networks = append(networks, network)
		}
	}
	for i := range networks {
		n := &networks[i]
		if len(validation.IsDNS1123Subdomain(n.Name)) > 0 || n.Namespace != "" && len(validation.IsDNS1123Label(n.Namespace)) > 0 {
			return nil, fmt.Errorf("item %d is not a network such as name, namespace/name or name@interface", i+1)
		}
		n.Namespace = cmp.Or(n.Namespace, namespace)
	}
	return networks, nil
}

// Names returns an annotation that Parse reads alike, and that holds nothing but the networks' names.
func Names(text string) string {
	networks, err := Parse(text, "")
	if err != nil {
		return "?"
	}
	items := make([]string, len(networks))
	for i, n := range networks {
		items[i] = strings.TrimPrefix(n.Namespace+"/"+n.Name, "/")
	}
	return strings.Join(items, ",")
}

// Needs is what some attachments ask of a node. The zero value asks nothing.
type Needs struct {
	Devices      map[v1.ResourceName]int64
	NodeSelector map[string]string
}

// Attach adds one attachment, given the annotations of its definition.
func (n *Needs) Attach(definition map[string]string) {
	if n.Devices == nil {
		n.Devices, n.NodeSelector = map[v1.ResourceName]int64{}, map[string]string{}
	}
	if name := definition[ResourceAnnotation]; name != "" {
		n.Devices[v1.ResourceName(name)]++
	}
	if label := definition[NodeSelectorAnnotation]; label != "" {
		key, value, _ := strings.Cut(label, "=")
		n.NodeSelector[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
}

// Holder is the index of the first container that names a resource, or -1. The injector adds no resource that one does.
func Holder(spec *v1.PodSpec, name v1.ResourceName) int {
	for i, c := range spec.Containers {
		_, requested := c.Resources.Requests[name]
		if _, limited := c.Resources.Limits[name]; requested || limited {
			return i
		}
	}
	return -1
}

// Give sets a number of devices on the container that has some already, or else on the first.
func Give(spec *v1.PodSpec, name v1.ResourceName, count int64) {
	resources := &spec.Containers[max(0, Holder(spec, name))].Resources
	for _, list := range []*v1.ResourceList{&resources.Requests, &resources.Limits} {
		if *list == nil {
			*list = v1.ResourceList{}
		}
		(*list)[name] = *resource.NewQuantity(count, resource.DecimalSI)
	}
}

// Take undoes Give.
func Take(spec *v1.PodSpec, name v1.ResourceName) {
	if i := Holder(spec, name); i >= 0 {
		delete(spec.Containers[i].Resources.Requests, name)
		delete(spec.Containers[i].Resources.Limits, name)
	}
}
