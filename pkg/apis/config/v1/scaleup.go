package v1

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// Autoscaler names the program that adds nodes to the cluster.
type Autoscaler string

// The autoscalers that Headroom can ask for a node.
const (
	ClusterAutoscaler Autoscaler = "cluster-autoscaler"
	Karpenter         Autoscaler = "karpenter"
)

const (
	defaultMaxNodes             = 30
	defaultMaxNodesPerNamespace = 10
	mostNodes                   = 1000
	// Cluster Autoscaler gives a node 15 minutes to come up.
	defaultNodeTimeout = 20 * time.Minute
)

// ScaleUpArgs configures the ScaleUp plugin. All profiles that name an autoscaler must have the same arguments.
type ScaleUpArgs struct {
	metav1.TypeMeta `json:",inline"`

	// Autoscaler is cluster-autoscaler or karpenter. Without it, no node is asked for.
	Autoscaler Autoscaler `json:"autoscaler,omitempty"`
	// MaxNodes is how many nodes may be asked for at one time. The default is 30.
	MaxNodes *int32 `json:"maxNodes,omitempty"`
	// MaxNodesPerNamespace is how many nodes one namespace may ask for at one time. The default is 10.
	MaxNodesPerNamespace *int32 `json:"maxNodesPerNamespace,omitempty"`
	// Timeout is how long a node may take to come. The default is 20m.
	Timeout Duration `json:"timeout,omitempty"`
	// AllowConsolidation leaves out the annotation that keeps the autoscaler from evicting a pod which needed a new node.
	AllowConsolidation bool `json:"allowConsolidation,omitempty"`
}

// Validate names each bad field below path, which may be nil.
func (a *ScaleUpArgs) Validate(path *field.Path) error {
	errs := a.Timeout.validate(path.Child("timeout"))
	if known := []Autoscaler{ClusterAutoscaler, Karpenter}; a.Autoscaler != "" && !slices.Contains(known, a.Autoscaler) {
		errs = append(errs, field.NotSupported(path.Child("autoscaler"), a.Autoscaler, known))
	}
	check := func(name string, limit *int32) {
		if limit != nil && (*limit < 1 || *limit > mostNodes) {
			errs = append(errs, field.Invalid(path.Child(name), *limit, "must be from 1 to 1000"))
		}
	}
	check("maxNodes", a.MaxNodes)
	check("maxNodesPerNamespace", a.MaxNodesPerNamespace)
	return errs.ToAggregate()
}

// Limits fills in the defaults. The arguments must be valid.
func (a *ScaleUpArgs) Limits() (nodes, nodesPerNamespace int, timeout time.Duration) {
	return int(ptr.Deref(a.MaxNodes, defaultMaxNodes)), int(ptr.Deref(a.MaxNodesPerNamespace, defaultMaxNodesPerNamespace)),
		cmp.Or(a.Timeout.value(), defaultNodeTimeout)
}

// DeepCopyObject implements runtime.Object.
func (a *ScaleUpArgs) DeepCopyObject() runtime.Object {
	c := *a
	if a.MaxNodes != nil {
		c.MaxNodes = new(*a.MaxNodes)
	}
	if a.MaxNodesPerNamespace != nil {
		c.MaxNodesPerNamespace = new(*a.MaxNodesPerNamespace)
	}
	return &c
}
