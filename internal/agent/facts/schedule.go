package facts

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// listInterval is the longest time between two lists of the pods.
	listInterval = 30 * time.Second
	// quickListInterval is the time between lists while a change is expected that nothing else would reveal.
	quickListInterval = 3 * time.Second
	// staticReturnTime is how long a static pod that has left is expected back. Moving its file away and back is
	// the usual way to restart one, and its return under the same UID may change no checkpoint.
	staticReturnTime = time.Minute

	// staticPerLook and holdersPerLook limit how many pods one look asks about, because all the clients of the
	// pod-resources API share a burst of 10 calls. Static pods get more: the scheduler sees the others end by itself.
	staticPerLook, holdersPerLook = 4, 2
)

// listSchedule decides when to list the pods although no checkpoint has changed, as none does when a pod ends.
// A list of whole pods is too costly for every second, so in between it asks about a few published pods by name.
type listSchedule struct {
	// static and holders are the published pods: the static ones, and the others that hold something.
	static, holders []types.NamespacedName
	looks           int

	listed, staticLeft time.Time
	// missing is the pod whose absence called for the next list.
	missing types.NamespacedName
	// falseAlarm is set if the latest list still had that pod. The list may lag, or the kubelet may refuse such questions.
	falseAlarm bool
}

// due tells whether to list the pods now.
func (s *listSchedule) due(now time.Time, isActive func(types.NamespacedName) bool) bool {
	switch age := now.Sub(s.listed); {
	case age >= listInterval, age >= quickListInterval && now.Sub(s.staticLeft) < staticReturnTime:
		return true
	case age < quickListInterval && s.falseAlarm:
		return false
	}
	s.looks++
	for _, name := range slices.Concat(inTurn(s.static, s.looks, staticPerLook), inTurn(s.holders, s.looks, holdersPerLook)) {
		if !isActive(name) {
			s.missing = name
			return true
		}
	}
	return false
}

// record notes the result of a list.
func (s *listSchedule) record(now time.Time, o *observation) {
	var static, holders []types.NamespacedName
	for _, pod := range o.pods {
		if pod.Static {
			static = append(static, pod.Name)
		} else if o.state.Holds(pod.UID) && !o.uidsOnly {
			holders = append(holders, pod.Name)
		}
	}
	if slices.ContainsFunc(s.static, func(name types.NamespacedName) bool { return !slices.Contains(static, name) }) {
		s.staticLeft = now
	}
	s.falseAlarm = slices.Contains(static, s.missing) || slices.Contains(holders, s.missing)
	s.static, s.holders, s.listed, s.missing = static, holders, now, types.NamespacedName{}
}

// inTurn picks at most count names, so that successive turns go through them all.
func inTurn(names []types.NamespacedName, turn, count int) (picked []types.NamespacedName) {
	for i := range min(count, len(names)) {
		picked = append(picked, names[(turn*count+i)%len(names)])
	}
	return picked
}
