package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
	kubelettypes "k8s.io/kubernetes/pkg/kubelet/types"
	schedutil "k8s.io/kubernetes/pkg/scheduler/util"

	"headroom.internal/headroom/internal/model/numa"
	"headroom.internal/headroom/internal/model/resources"
)

// Pod is a pod prepared for being judged on many nodes. It is immutable.
type Pod struct {
	object   *v1.Pod
	requests resources.Amounts
	ports    []v1.ContainerPort
	// aligned is the pod as a kubelet sees it, and requesting also has the topology policy that it asks for.
	aligned, requesting *numa.Pod
	// unknownPolicy is the value of that annotation, if it names no policy.
	unknownPolicy string
	sysctls       []sysctl
	runtime       RuntimeNeeds
	// pageSizes are the kinds of hugepages that the pod asks for.
	pageSizes []v1.ResourceName
	// zeroDevices are the extended resources that the pod names with a quantity of zero.
	zeroDevices []v1.ResourceName

	// overflows is set for a request so large that the stock filters miscount it.
	overflows bool

	critical, handedOver             bool
	appArmor, strictGroups, podLevel bool
	osLabel                          *string
}

// NewPod prepares a pod as the API server stores it, that is, after defaulting.
func NewPod(pod *v1.Pod) *Pod {
	security := pod.Spec.SecurityContext
	p := &Pod{
		object:     pod,
		handedOver: PinnedTo(pod) != "",
		requests:   resources.Asked(pod),
		ports:      schedutil.GetHostPorts(pod),
		aligned:    numa.NewPod(pod),
		sysctls:    sysctlsOf(pod),
		runtime:    RuntimeNeedsOf(pod),
		critical:   Critical(pod),
		appArmor:   needsAppArmor(pod),
		podLevel:   resourcehelper.IsPodLevelResourcesSet(pod),
		strictGroups: security != nil && security.SupplementalGroupsPolicy != nil &&
			*security.SupplementalGroupsPolicy == v1.SupplementalGroupsPolicyStrict,
	}
	policy := numa.RequestedPolicy(pod)
	if p.requesting = p.aligned.Under(policy); p.aligned != nil && !numa.KnownPolicy(policy) {
		p.unknownPolicy = policy
	}
	for name, amount := range p.requests {
		p.overflows = p.overflows || amount == resources.Most
		if amount == 0 && v1helper.IsExtendedResourceName(name) {
			p.zeroDevices = append(p.zeroDevices, name)
		}
	}
	slices.Sort(p.zeroDevices)
	p.pageSizes = pageSizesOf(p)
	if label, ok := pod.Labels[v1.LabelOSStable]; ok {
		p.osLabel = &label
	}
	return p
}

// Assumed is the same pod as the scheduler holds it once it has chosen a node.
func (p *Pod) Assumed(object *v1.Pod) *Pod {
	assumed := *p
	assumed.object = object
	return &assumed
}

// Object is the pod that was prepared.
func (p *Pod) Object() *v1.Pod { return p.object }

// Requests is what the pod takes from a node. The caller must not change it.
func (p *Pod) Requests() resources.Amounts { return p.requests }

// Aligned tells whether a kubelet's resource managers could have a say about the pod.
func (p *Pod) Aligned() bool { return p.aligned != nil }

// AlignedTotal is what the resource managers would give the pod for as long as it runs. It reports false for a pod
// that is not Aligned, or that needs more to start than it keeps.
func (p *Pod) AlignedTotal() (numa.Container, bool) {
	if p.aligned == nil || !p.aligned.KeepsTotal() {
		return numa.Container{}, false
	}
	return p.aligned.Total, true
}

// RequestsAlignment tells whether the pod may go only where it is known to be aligned.
func (p *Pod) RequestsAlignment() bool { return p.requesting != p.aligned }

// Shape is all that matters of a pod that is not Particular, on an Ordinary node that has passed the stock filters.
func (p *Pod) Shape() numa.Shape { return p.requesting.Shape() }

// Particular tells whether the pod asks for something that a healthy node with room may still lack.
func (p *Pod) Particular() bool {
	return len(p.sysctls)+len(p.zeroDevices) > 0 || p.appArmor || p.strictGroups || p.podLevel || p.osLabel != nil || p.object.Spec.OS != nil ||
		p.handedOver || p.overflows || p.runtime != RuntimeNeeds{} || p.unknownPolicy != ""
}

// UsesDRA tells whether the pod asks for an extended resource that DRA may provide.
func (p *Pod) UsesDRA(policy Policy) bool {
	for name := range p.requests {
		if policy.BackedByDRA != nil && schedutil.IsDRAExtendedResourceName(name) && policy.BackedByDRA(name) {
			return true
		}
	}
	return false
}

// Critical tells whether a kubelet admits an API pod under pressure, and evicts others to make room for it.
// Upstream's IsCriticalPod would trust the source annotation, which the kubelet overwrites on such pods.
func Critical(pod *v1.Pod) bool {
	return kubelettypes.IsMirrorPod(pod) || kubelettypes.IsCriticalPodBasedOnPriority(corev1helpers.PodPriority(pod))
}

// needsAppArmor follows isRequired in pkg/security/apparmor. Of several old annotations the kubelet
// reads an arbitrary one, so they prove a need only if none is "unconfined".
func needsAppArmor(pod *v1.Pod) bool {
	confines := func(profile *v1.AppArmorProfile) bool {
		return profile != nil && profile.Type != v1.AppArmorProfileTypeUnconfined
	}
	if pod.Spec.SecurityContext != nil && confines(pod.Spec.SecurityContext.AppArmorProfile) {
		return true
	}
	for container := range podutil.ContainerIter(&pod.Spec, podutil.AllContainers) {
		if container.SecurityContext != nil && confines(container.SecurityContext.AppArmorProfile) {
			return true
		}
	}
	annotated := false
	for key, value := range pod.Annotations {
		if strings.HasPrefix(key, v1.DeprecatedAppArmorBetaContainerAnnotationKeyPrefix) {
			if value == v1.DeprecatedAppArmorBetaProfileNameUnconfined {
				return false
			}
			annotated = true
		}
	}
	return annotated
}

// Provisions tells whether placing the pod may create a volume or allocate a device for the chosen node.
func Provisions(pod *v1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil
	})
}

// HasClaims tells whether a pod has claims of DRA, its own or one made for its extended resources.
func HasClaims(pod *v1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || pod.Status.ExtendedResourceClaimStatus != nil
}
