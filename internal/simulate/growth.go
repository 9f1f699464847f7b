package simulate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	fwk "k8s.io/kube-scheduler/framework"
	schedulercache "k8s.io/kubernetes/pkg/scheduler/backend/cache"

	"headroom.internal/headroom/internal/model/admission"
)

// mostAdded is how many nodes a simulation can add.
const mostAdded = 1000

// growth is the nodes that can be added. A snapshot takes no new node, so they are in it from the start, and the
// plugins are shown only those that have been added.
type growth struct {
	like   Node
	spares []*v1.Node
	// slices are the devices of DRA on the model. They cannot be copied where taint rules apply.
	slices  []*resourcev1.ResourceSlice
	tainted bool
}

func newGrowth(c Cluster) (g growth, err error) {
	if c.Like == "" {
		return g, nil
	}
	i := slices.IndexFunc(c.Nodes, func(n Node) bool { return n.Object.Name == c.Like })
	if i < 0 {
		return g, fmt.Errorf("there is no node %q", c.Like)
	}
	g.like, g.tainted = c.Nodes[i], len(only[*resourcev1.DeviceTaintRule](c.Objects)) > 0
	for n := range mostAdded {
		// No real node has a name with a plus sign.
		g.spares = append(g.spares, freshLike(g.like.Object, fmt.Sprint(c.Like, "+", n+1)))
	}
	for _, slice := range only[*resourcev1.ResourceSlice](c.Objects) {
		if node := slice.Spec.NodeName; node != nil && *node == c.Like {
			g.slices = append(g.slices, slice)
		}
	}
	return g, nil
}

// freshLike leaves out what has befallen the model since it joined: a cordon, pressure, and the taints that go with them.
func freshLike(model *v1.Node, name string) *v1.Node {
	node := *model
	node.Name, node.Labels, node.Spec.Unschedulable = name, maps.Clone(model.Labels), false
	for key, value := range node.Labels {
		if key == v1.LabelHostname || value == model.Name {
			node.Labels[key] = strings.ReplaceAll(name, "+", "-added-")
		}
	}
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(model.Spec.Taints), func(taint v1.Taint) bool {
		return strings.HasPrefix(taint.Key, "node.kubernetes.io/") || strings.HasSuffix(taint.Key, "ClusterAutoscaler") || taint.Key == "karpenter.sh/disrupted"
	})
	node.Status.Conditions = []v1.NodeCondition{{Type: v1.NodeReady, Status: v1.ConditionTrue}}
	return &node
}

// AddNode adds an empty node like Cluster.Like, with its zones, its devices and the pods that come with it.
func (s *Simulator) AddNode() (name string, err error) {
	g := &s.growth
	switch {
	case len(g.spares) == 0:
		return "", fmt.Errorf("more than %d nodes would be needed", mostAdded)
	case g.tainted && len(g.slices) > 0:
		return "", errors.New("devices of DRA cannot be copied in a cluster that has DeviceTaintRules")
	}
	name, g.spares = g.spares[0].Name, g.spares[1:]
	for _, pod := range s.byName[g.like.Object.Name].pods() {
		if admission.ComesWithNode(pod) {
			// It keeps its UID, by which the model's facts know its zones. The model's other pods count as gone.
			copied := *pod
			copied.Spec.NodeName = name
			s.fail(s.snapshot.AddPod(podInfo(&copied), name))
		}
	}
	if drivers, err := s.informers.Storage().V1().CSINodes().Lister().Get(g.like.Object.Name); err == nil {
		copied := *drivers
		copied.Name = name
		s.addNew(s.informers.Storage().V1().CSINodes().Informer(), &copied)
	}
	for _, slice := range g.slices {
		copied := *slice
		copied.Name, copied.Spec.Pool.Name, copied.Spec.NodeName = slice.Name+name, slice.Spec.Pool.Name+name, new(name)
		s.addNew(s.informers.Resource().V1().ResourceSlices().Informer(), &copied)
	}
	return name, s.show(name, g.like.Knowledge)
}

// PlaceOn puts a pod on one node, if that takes it.
func (s *Simulator) PlaceOn(ctx context.Context, pod *v1.Pod, name string) bool {
	c, n := s.begin(ctx, pod), s.byName[name]
	if n == nil || len(c.candidates) < len(s.nodes) && !slices.Contains(c.candidates, n) || !c.admits(ctx, n) {
		return false
	}
	c.bind(ctx, n)
	return true
}

// shown is the snapshot without the nodes that have yet to be added.
type shown struct {
	*schedulercache.Snapshot
	infos []fwk.NodeInfo
}

func (s *shown) NodeInfos() fwk.NodeInfoLister { return s }
func (s *shown) List() ([]fwk.NodeInfo, error) { return s.infos, nil }
