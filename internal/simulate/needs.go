package simulate

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	"k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/model/admission"
	"headroom.internal/headroom/internal/model/resources"
)

// Needs is what some pods make the filters look at, beyond the nodes and the room that other pods take. With it a
// caller can leave most of a large cluster unread.
type Needs struct {
	// Zones asks for the pods from which a node's NUMA zones are worked out.
	Zones bool
	// Affinity tells that the pods cannot be judged without the pods of every namespace.
	Affinity bool
	// Namespaces can also be set by Keeps.
	Namespaces, Volumes bool

	ports, critical, deviceClaims bool
	extended                      map[v1.ResourceName]bool
	// selectors pick the pods that affinity or spread counts.
	selectors []labels.Selector
	labels    []labels.Set
	// controllers are those whose pods the stock scores spread.
	controllers map[types.UID]bool
}

// NeedsOf takes pods like those that will be tried.
func NeedsOf(pods []*v1.Pod) *Needs {
	n := &Needs{extended: map[v1.ResourceName]bool{}, controllers: map[types.UID]bool{}}
	for _, pod := range pods {
		if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
			n.controllers[owner.UID] = true
		}
		n.ports = n.ports || len(util.GetHostPorts(pod)) > 0
		n.Volumes = n.Volumes || usesDisks(pod)
		n.Zones = n.Zones || admission.NewPod(pod).Aligned()
		n.critical = n.critical || admission.Critical(pod)
		if last := len(n.labels) - 1; last < 0 || !labels.Equals(n.labels[last], pod.Labels) {
			n.labels = append(n.labels, pod.Labels)
		}
		n.deviceClaims = n.deviceClaims || len(pod.Spec.ResourceClaims) > 0
		for name := range resources.Of(pod) {
			if util.IsDRAExtendedResourceName(name) {
				n.extended[name] = true
			}
		}

		info := podInfo(pod)
		terms := slices.Concat(info.RequiredAffinityTerms, info.RequiredAntiAffinityTerms)
		n.Affinity = n.Affinity || len(terms)+len(pod.Spec.TopologySpreadConstraints) > 0
		for _, preferred := range slices.Concat(info.PreferredAffinityTerms, info.PreferredAntiAffinityTerms) {
			terms = append(terms, preferred.AffinityTerm)
		}
		for _, term := range terms {
			n.addTerm(term)
		}
		for _, constraint := range pod.Spec.TopologySpreadConstraints {
			if selector, err := metav1.LabelSelectorAsSelector(constraint.LabelSelector); err == nil {
				n.selectors = append(n.selectors, selector)
			}
		}
	}
	// Replicas bring the same selectors, and each is tried on every pod of the cluster.
	seen := map[string]bool{}
	n.selectors = slices.DeleteFunc(n.selectors, func(s labels.Selector) bool {
		key := fmt.Sprint(s.Empty(), s) // The selectors of everything and of nothing print alike.
		repeated := seen[key]
		seen[key] = true
		return repeated
	})
	return n
}

// DeviceClasses tells whether DRA could provide anything that the pods ask for.
func (n *Needs) DeviceClasses() bool { return n.deviceClaims || len(n.extended) > 0 }

// Devices tells whether it does, so that the other objects of DRA are needed too.
func (n *Needs) Devices(classes []*resourcev1.DeviceClass) bool {
	backing := extendedresourcecache.NewExtendedResourceCache(klog.Logger{})
	for _, class := range classes {
		backing.OnAdd(class, true)
	}
	for name := range n.extended {
		if backing.GetDeviceClass(name) != nil {
			return true
		}
	}
	return n.deviceClaims
}

func (n *Needs) addTerm(term fwk.AffinityTerm) {
	n.selectors = append(n.selectors, term.Selector)
	n.Namespaces = n.Namespaces || selectsNamespaces(term)
}

func selectsNamespaces(term fwk.AffinityTerm) bool {
	requirements, _ := term.NamespaceSelector.Requirements()
	return len(requirements) > 0
}

// Keeps tells whether a pod on a node must be given whole, and not just as part of a sum. It errs towards keeping.
func (n *Needs) Keeps(pod *v1.Pod, node *v1.Node) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return n.repelledBy(pod) || owner != nil && n.controllers[owner.UID] ||
		pod.DeletionTimestamp != nil || admission.Lost(node) || // The explanation names these.
		resourcehelper.IsPodResizeDeferred(pod) || // The stock filters count the size asked for, and the kubelet the one granted.
		n.ports && len(util.GetHostPorts(pod)) > 0 ||
		n.Volumes && usesDisks(pod) ||
		n.critical && admission.Critical(pod) ||
		slices.ContainsFunc(n.selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(pod.Labels)) })
}

// repelledBy tells whether a pod's own anti-affinity could keep ours away, and notes what is needed to judge that.
func (n *Needs) repelledBy(pod *v1.Pod) (repelled bool) {
	if pod.Spec.Affinity == nil || pod.Spec.Affinity.PodAntiAffinity == nil {
		return false
	}
	for _, term := range podInfo(pod).RequiredAntiAffinityTerms {
		if slices.ContainsFunc(n.labels, func(ours labels.Set) bool { return term.Selector.Matches(ours) }) {
			repelled, n.Namespaces = true, n.Namespaces || selectsNamespaces(term)
		}
	}
	return repelled
}

// hasDisk tells whether a volume could tie a pod to a node, or count towards a node's limit of volumes.
func hasDisk(volume v1.Volume) bool {
	return volume.ConfigMap == nil && volume.Secret == nil && volume.Projected == nil &&
		volume.DownwardAPI == nil && volume.EmptyDir == nil && volume.HostPath == nil && volume.Image == nil
}

func usesDisks(pod *v1.Pod) bool { return slices.ContainsFunc(pod.Spec.Volumes, hasDisk) }

// Extended tells whether the pods ask for extended resources, which a profile may ignore and DRA may back.
func (n *Needs) Extended() bool { return len(n.extended) > 0 }
