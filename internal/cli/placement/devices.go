package placement

import (
	"context"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/deviceclass/extendedresourcecache"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/util"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"

	"headroom.internal/headroom/internal/cli/source"
	"headroom.internal/headroom/internal/model/resources"
)

// feed stands in for the informer of a cache that listens for events, and lets us send them.
type feed struct{ cache.ResourceEventHandler }

func (f *feed) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	f.ResourceEventHandler = handler
	return nil, nil
}

func devicesRead(resource string) source.Read {
	return source.Read{Resource: resource, Effect: "DRA devices are not checked"}
}

// loadDevices sets up dynamic resource allocation, and tells whether it knows all that the pods need.
func (s *Simulator) loadDevices(ctx context.Context, pods []*v1.Pod) bool {
	c, api := s.cluster, s.cluster.ResourceV1()
	extended, inUse := extendedResources(pods), slices.ContainsFunc(pods, hasDeviceClaims)
	var classes []*resourcev1.DeviceClass
	ok := true
	if inUse || len(extended) > 0 {
		classes, ok = source.All[*resourcev1.DeviceClass](ctx, c, devicesRead("deviceclasses"), api.DeviceClasses().List)
		ok = ok || !inUse // Extended resources can still be judged as those of device plugins.
	}
	backing := extendedresourcecache.NewExtendedResourceCache(klog.FromContext(ctx))
	for _, class := range classes {
		backing.OnAdd(class, true)
	}
	inUse = inUse || slices.ContainsFunc(extended, func(name v1.ResourceName) bool { return backing.GetDeviceClass(name) != nil })
	var rules []*resourcev1.DeviceTaintRule
	if inUse && ok {
		ok = fill(ctx, c, devicesRead("resourceslices"), api.ResourceSlices().List, s.informers.Resource().V1().ResourceSlices().Informer())
	}
	if inUse && ok {
		rules, ok = source.All[*resourcev1.DeviceTaintRule](ctx, c, devicesRead("devicetaintrules"), api.DeviceTaintRules().List)
	}

	claims := assumecache.NewAssumeCache(klog.FromContext(ctx), &s.deviceClaims, "ResourceClaim", "", nil)
	s.devices = dynamicresources.NewDRAManager(ctx, claims, s.trackSlices(ctx, len(rules) > 0), s.informers)
	for _, class := range classes {
		c.Fail(s.informers.Resource().V1().DeviceClasses().Informer().GetStore().Add(class))
		if resolver, listens := s.devices.DeviceClassResolver().(cache.ResourceEventHandler); listens {
			resolver.OnAdd(class, true)
		}
	}
	if !ok || !inUse {
		return ok
	}
	return source.Each(ctx, c, devicesRead("resourceclaims"), api.ResourceClaims("").List, metav1.ListOptions{},
		func(claim *resourcev1.ResourceClaim) { s.deviceClaims.OnAdd(claim, true) })
}

// trackSlices serves the ResourceSlices. Upstream applies taint rules only from running informers.
func (s *Simulator) trackSlices(ctx context.Context, tainted bool) *tracker.Tracker {
	options := tracker.Options{SliceInformer: s.informers.Resource().V1().ResourceSlices()}
	live := informers.NewSharedInformerFactory(s.cluster, 0)
	if tainted {
		options = tracker.Options{EnableDeviceTaintRules: true, EnableConsumableCapacity: true,
			SliceInformer: live.Resource().V1().ResourceSlices(), TaintInformer: live.Resource().V1().DeviceTaintRules()}
	}
	slices, err := tracker.StartTracker(ctx, options)
	s.cluster.Fail(err)
	if err == nil && tainted {
		live.StartWithContext(ctx)
		cache.WaitFor(ctx, "", slices.HasSyncedChecker())
	}
	return slices
}

func hasDeviceClaims(pod *v1.Pod) bool { return len(pod.Spec.ResourceClaims) > 0 }

// extendedResources are those that the pods request and that DRA could provide.
func extendedResources(pods []*v1.Pod) (names []v1.ResourceName) {
	for _, pod := range pods {
		for name := range resources.Of(pod) {
			if util.IsDRAExtendedResourceName(name) {
				names = append(names, name)
			}
		}
	}
	return names
}

func (s *Simulator) addDeviceClaim(claim *resourcev1.ResourceClaim) {
	if _, err := s.devices.ResourceClaims().Get(claim.Namespace, claim.Name); err != nil {
		s.invent(claim)
		s.deviceClaims.OnAdd(claim, false)
	}
}

// addTemplatedClaims plays the controller that makes a new pod's claims from templates.
// A claim whose template is missing is not made, which holds the pod as it would in the cluster.
func (s *Simulator) addTemplatedClaims(ctx context.Context, pod *v1.Pod) {
	for _, wanted := range pod.Spec.ResourceClaims {
		if wanted.ResourceClaimTemplateName == nil {
			continue
		}
		key := cache.NewObjectName(pod.Namespace, *wanted.ResourceClaimTemplateName)
		template, asked := s.claimTemplates[key]
		if !asked {
			read := source.Read{Resource: "resourceclaimtemplates", Namespace: key.Namespace, Effect: "claims made from them count as missing"}
			template, _ = source.Get(ctx, s.cluster, read, s.cluster.ResourceV1().ResourceClaimTemplates(key.Namespace).Get, key.Name)
			s.claimTemplates[key] = template
		}
		if template != nil {
			claim := &resourcev1.ResourceClaim{ObjectMeta: ownedBy(pod, pod.Name+"-"+wanted.Name), Spec: template.Spec.Spec}
			s.addDeviceClaim(claim)
			pod.Status.ResourceClaimStatuses = append(pod.Status.ResourceClaimStatuses,
				v1.PodResourceClaimStatus{Name: wanted.Name, ResourceClaimName: &claim.Name})
		}
	}
}

// releaseClaims drops the claims that were made for a pod, as the garbage collector would.
func (s *Simulator) releaseClaims(pod *v1.Pod) {
	var names []string
	for _, status := range pod.Status.ResourceClaimStatuses {
		if status.ResourceClaimName != nil {
			names = append(names, *status.ResourceClaimName)
		}
	}
	if status := pod.Status.ExtendedResourceClaimStatus; status != nil {
		names = append(names, status.ResourceClaimName)
	}
	for _, name := range names {
		if claim, err := s.devices.ResourceClaims().Get(pod.Namespace, name); err == nil {
			s.deviceClaims.OnDelete(claim)
		}
	}
}

// settleClaims records the allocations that Reserve left pending, as binding would, so that another pod can share a claim.
func (s *Simulator) settleClaims(pod *v1.Pod) {
	claims := s.devices.ResourceClaims()
	for _, wanted := range pod.Spec.ResourceClaims {
		if wanted.ResourceClaimName == nil {
			continue
		}
		claim, err := claims.Get(pod.Namespace, *wanted.ResourceClaimName)
		if err != nil {
			continue
		}
		if allocation := claims.GetPendingAllocation(claim.UID); allocation != nil {
			allocated := claim.DeepCopy()
			allocated.Status.Allocation = allocation
			claims.MaybeRemoveClaimPendingAllocation(claim.UID, true)
			s.deviceClaims.OnDelete(claim)
			s.deviceClaims.OnAdd(allocated, false)
		}
	}
}

func (s *Simulator) backedByDRA(name v1.ResourceName) bool {
	return s.devices.DeviceClassResolver().GetDeviceClass(name) != nil
}
