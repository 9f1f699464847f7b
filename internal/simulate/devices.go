package simulate

import (
	"context"
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/dynamic-resource-allocation/resourceslice/tracker"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler/framework/plugins/dynamicresources"
	"k8s.io/kubernetes/pkg/scheduler/util/assumecache"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/model/admission"
)

// feed stands in for the informer of a cache that listens for events, and lets us send them.
type feed struct{ cache.ResourceEventHandler }

func (f *feed) AddEventHandler(handler cache.ResourceEventHandler) (cache.ResourceEventHandlerRegistration, error) {
	f.ResourceEventHandler = handler
	return nil, nil
}

// startDevices sets up dynamic resource allocation.
func (s *Simulator) startDevices(ctx context.Context, objects []runtime.Object) error {
	tracked, err := s.trackSlices(ctx, objects)
	if err != nil {
		return err
	}
	claims := assumecache.NewAssumeCache(klog.FromContext(ctx), &s.deviceClaims, "ResourceClaim", "", nil)
	s.devices = dynamicresources.NewDRAManager(ctx, claims, tracked, s.informers)
	if resolver, listens := s.devices.DeviceClassResolver().(cache.ResourceEventHandler); listens {
		for _, class := range only[*resourcev1.DeviceClass](objects) {
			resolver.OnAdd(class, true)
		}
	}
	for _, claim := range only[*resourcev1.ResourceClaim](objects) {
		s.deviceClaims.OnAdd(claim, true)
	}
	return nil
}

// trackSlices serves the ResourceSlices. Upstream applies taint rules only from informers that run.
func (s *Simulator) trackSlices(ctx context.Context, objects []runtime.Object) (*tracker.Tracker, error) {
	if len(only[*resourcev1.DeviceTaintRule](objects)) == 0 {
		return tracker.StartTracker(ctx, tracker.Options{SliceInformer: s.informers.Resource().V1().ResourceSlices()})
	}
	running := informers.NewSharedInformerFactory(nil, 0)
	serve(running, &resourcev1.ResourceSlice{}, objects)
	serve(running, &resourcev1.DeviceTaintRule{}, objects)
	tracked, err := tracker.StartTracker(ctx, tracker.Options{EnableDeviceTaintRules: true, EnableConsumableCapacity: true,
		SliceInformer: running.Resource().V1().ResourceSlices(), TaintInformer: running.Resource().V1().DeviceTaintRules()})
	if err != nil {
		return nil, err
	}
	running.StartWithContext(ctx)
	cache.WaitFor(ctx, "", tracked.HasSyncedChecker())
	return tracked, ctx.Err()
}

// serve makes the factory's informer for one kind list the objects of that kind, and then see no change.
func serve[T runtime.Object](factory informers.SharedInformerFactory, kind T, objects []runtime.Object) {
	list := &metainternalversion.List{}
	for _, object := range only[T](objects) {
		list.Items = append(list.Items, object)
	}
	factory.InformerFor(kind, func(kubernetes.Interface, time.Duration) cache.SharedIndexInformer {
		return cache.NewSharedIndexInformer(fixedList{list}, kind, 0, cache.Indexers{})
	})
}

type fixedList struct{ list runtime.Object }

func (f fixedList) List(metav1.ListOptions) (runtime.Object, error) { return f.list, nil }
func (fixedList) Watch(metav1.ListOptions) (watch.Interface, error) { return watch.NewFake(), nil }
func (fixedList) IsWatchListSemanticsUnSupported() bool             { return true }

func (s *Simulator) addDeviceClaim(claim *resourcev1.ResourceClaim) {
	if _, err := s.devices.ResourceClaims().Get(claim.Namespace, claim.Name); err != nil {
		s.invent(claim)
		s.deviceClaims.OnAdd(claim, false)
	}
}

// addTemplatedClaims plays the controller that makes a new pod's claims from templates.
// A claim whose template is missing is not made, which holds the pod as it would in the cluster.
func (s *Simulator) addTemplatedClaims(pod *v1.Pod) {
	for _, wanted := range pod.Spec.ResourceClaims {
		if wanted.ResourceClaimTemplateName == nil {
			continue
		}
		key := cache.NewObjectName(pod.Namespace, *wanted.ResourceClaimTemplateName)
		template, asked := s.claimTemplates[key]
		if !asked && s.findTemplate != nil {
			template = s.findTemplate(key.Namespace, key.Name)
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

// releaseClaims drops the claims that were made for a pod, as the garbage collector would, and frees the
// devices of a named claim that no other pod uses.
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
			s.onUndo(func() { s.deviceClaims.OnAdd(claim, false) })
		}
	}
	for _, wanted := range pod.Spec.ResourceClaims {
		claim, err := s.devices.ResourceClaims().Get(pod.Namespace, ptr.Deref(wanted.ResourceClaimName, ""))
		if err != nil {
			continue
		}
		released := claim.DeepCopy()
		users := slices.DeleteFunc(released.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference) bool { return user.UID == pod.UID })
		if len(users) == len(claim.Status.ReservedFor) {
			continue
		}
		if released.Status.ReservedFor = users; len(users) == 0 {
			released.Status.Allocation = nil
		}
		s.replaceClaim(claim, released)
	}
}

func (s *Simulator) replaceClaim(before, after *resourcev1.ResourceClaim) {
	s.deviceClaims.OnDelete(before)
	s.deviceClaims.OnAdd(after, false)
	s.onUndo(func() {
		s.deviceClaims.OnDelete(after)
		s.deviceClaims.OnAdd(before, false)
	})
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
			s.replaceClaim(claim, allocated)
		}
	}
}

// UsesDRA tells whether a pod has device claims, or asks for an extended resource that a DeviceClass provides.
func (s *Simulator) UsesDRA(pod *v1.Pod) bool {
	return len(pod.Spec.ResourceClaims) > 0 || admission.NewPod(pod).UsesDRA(admission.Policy{BackedByDRA: s.stock.BackedByDRA})
}
