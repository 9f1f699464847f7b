package lessons

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"headroom.internal/headroom/internal/model/resources"
)

// Unreported is the reason of a hold for a pod that ended before it started, while its kubelet's reason is on its way.
const Unreported = "Unreported"

// Hold is a lesson's answer to a pod.
type Hold struct {
	// Reason and Message are the kubelet's.
	Reason, Message string
	// Ports are the pod's host ports, if one of them was taken. The kubelet does not say which.
	Ports []v1.ContainerPort
	// Resource is set for a shortfall. Free is what the kubelet had left, corrected for what has come and gone since.
	Resource     v1.ResourceName
	Needed, Free int64
	// Brief is set if the hold may end in a moment: its cause has all but gone, or another pod is trying the node.
	Brief bool
}

// Occupancy is the caller's view of the pods on a node.
type Occupancy interface {
	Requested(v1.ResourceName) int64
	Has(types.UID) bool
}

// Pods is the Occupancy of a plain list of pods.
type Pods []*v1.Pod

// Requested is how much of a resource the pods take together.
func (pods Pods) Requested(name v1.ResourceName) (sum int64) {
	for _, pod := range pods {
		sum += resources.Of(pod)[name]
	}
	return sum
}

// Has tells whether a pod is among them.
func (pods Pods) Has(uid types.UID) bool {
	return slices.ContainsFunc(pods, func(pod *v1.Pod) bool { return pod.UID == uid })
}

type kind uint8

const (
	shapeLesson kind = iota
	sysctlLesson
	deviceLesson
	shortfallLesson
	driverLesson
)

// topic says which pods a lesson is about. A node has one lesson on each topic.
type topic struct {
	kind kind
	// namespace is empty only when the kubelet's words blame the node alone. Otherwise the
	// pod may be at fault, and one tenant's bad pod must not close the node to the others.
	namespace string
	// name is the sysctl, the resource or the kinds of DRA device.
	name string
	// atLeast is the number of devices from which a pod is held.
	atLeast int64
	aspect  aspect
	shape   uint64
	// unreported is set only by Suspect, to the pod that ended before it started.
	unreported types.UID
}

type lesson struct {
	topic
	reason, message string
	wait            time.Duration
	// learnt is the time of the rejection, and until is when one pod may try again.
	learnt, until time.Time
	// cured is set when until was brought forward by a change to the node.
	cured bool
	// probe is the pod that is trying again.
	probe      types.UID
	probeSince time.Time
	// informed is set if the node's agent was reporting, and the model still missed the rejection.
	informed bool

	// relievers are the pods whose leaving could cure the cause. Pods that came later cannot be among them.
	relievers map[types.UID]bool

	// These are for a driver. disproved is set once it has prepared a pod again.
	deviceKinds []DeviceKind
	stranded    map[types.UID]*strandedPod
	disproved   bool
	firstWait   time.Duration

	// The rest is for a shortfall. unseen is what the kubelet counted beyond the pods that we know it had admitted.
	capacity, unseen int64
	// unsettled are the requests of the pods that were bound but had not started. The kubelet may have counted each of
	// them, or may reject it too. It comes off unseen once the pod starts, or leaves without having been rejected.
	unsettled map[types.UID]int64
}

func newLesson(pod *Pod, r Rejection, scene Scene) *lesson {
	l := &lesson{topic: topicOf(pod, r), reason: r.Reason, message: r.Message, learnt: r.At, informed: scene.Informed}
	if shortfall, ok := r.Shortfall(); ok {
		l.capacity, l.unseen, l.unsettled = shortfall.Capacity, shortfall.Used, map[types.UID]int64{}
		for _, resident := range scene.Residents {
			if amount := resources.Of(resident)[shortfall.Resource]; !Started(resident) {
				l.unsettled[resident.UID] = amount
			} else {
				l.settle(amount)
			}
		}
		return l
	}
	l.relievers = map[types.UID]bool{}
	for _, resident := range scene.Residents {
		if l.relievedBy(NewPod(resident), pod, r, scene.Node) {
			l.relievers[resident.UID] = true
		}
	}
	return l
}

func topicOf(pod *Pod, r Rejection) topic {
	if shortfall, ok := r.Shortfall(); ok {
		return topic{kind: shortfallLesson, name: string(shortfall.Resource)}
	}
	if name, ok := r.Sysctl(); ok && pod.setsSysctl(name) {
		return topic{kind: sysctlLesson, name: name}
	}
	if name, ok := r.DeadDevice(); ok && pod.names(name) {
		return topic{kind: deviceLesson, name: string(name)}
	}
	if name, ok := r.ScarceDevice(); ok && pod.names(name) {
		return topic{kind: deviceLesson, name: string(name), atLeast: pod.requests[name]}
	}
	if devices := pod.devices(); r.PluginFailed() && len(devices) == 1 {
		return topic{kind: deviceLesson, namespace: pod.object.Namespace, name: string(devices[0]), atLeast: max(1, pod.requests[devices[0]])}
	}
	a := aspectOf(r.Reason)
	return topic{kind: shapeLesson, namespace: pod.object.Namespace, aspect: a, shape: pod.shapes[a]()}
}

func (p *Pod) names(name v1.ResourceName) bool {
	_, named := p.requests[name]
	return named
}

// covers tells whether the lesson concerns the pod. For a shortfall the amounts then decide.
func (l *lesson) covers(pod *Pod) bool {
	if l.namespace != "" && l.namespace != pod.object.Namespace {
		return false
	}
	switch name := v1.ResourceName(l.name); l.kind {
	case sysctlLesson:
		return pod.setsSysctl(l.name)
	case deviceLesson:
		return pod.names(name) && pod.requests[name] >= l.atLeast
	case shortfallLesson:
		return pod.requests[name] > 0
	case driverLesson:
		return !l.disproved && AsksForAll(pod.deviceKinds, l.deviceKinds)
	}
	return pod.shapes[l.aspect]() == l.shape
}

// predicts tells whether the node would reject the pod if the cause were still there.
func (l *lesson) predicts(pod *Pod, node Occupancy) (Hold, bool) {
	if !l.covers(pod) {
		return Hold{}, false
	}
	hold := Hold{Reason: l.reason, Message: l.message}
	if l.aspect == ports {
		hold.Ports = hostPortsOf(pod.object)
	}
	if l.kind != shortfallLesson {
		return hold, true
	}
	name := v1.ResourceName(l.name)
	free := l.capacity - l.unseen - node.Requested(name)
	// The caller may be counting the pod itself on the node already.
	if node.Has(pod.object.UID) {
		free += pod.requests[name]
	}
	for uid, amount := range l.unsettled {
		if uid != pod.object.UID && node.Has(uid) {
			free += amount
		}
	}
	hold.Resource, hold.Needed, hold.Free = name, pod.requests[name], max(0, free)
	return hold, hold.Needed > free
}

// settlePod reports whether the pod was unsettled.
func (l *lesson) settlePod(pod types.UID) bool {
	amount, unsettled := l.unsettled[pod]
	delete(l.unsettled, pod)
	l.settle(amount)
	return unsettled
}

// settle records that a pod which the API shows accounts for an amount of what the kubelet counted.
func (l *lesson) settle(amount int64) { l.unseen = max(0, l.unseen-amount) }
