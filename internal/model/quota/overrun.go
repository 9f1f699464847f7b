package quota

import (
	"slices"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// storedPods counts pods that have ended too, so holding a pod back does nothing for it.
const storedPods v1.ResourceName = "count/pods"

// Overrun is a limit that placing one more pod would break.
type Overrun struct {
	Quota    string
	Resource v1.ResourceName
	// Placed is what the pods already on nodes are charged, and Holders are those pods.
	Hard, Placed, Needed resource.Quantity
	Holders              []*v1.Pod
}

// Exceeded returns the resources, in order, of which a namespace uses more than its quota allows.
// Admission sees to it that there are none, unless the quota came, or shrank, after the pods.
func Exceeded(quota *v1.ResourceQuota) []v1.ResourceName {
	var names []v1.ResourceName
	for name, hard := range quota.Status.Hard {
		if used := quota.Status.Used[name]; used.Cmp(hard) > 0 && name != storedPods {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// FindOverrun decides whether a pod that the quota has already charged must wait. Only the pods
// that placed returns count against it: those that also wait are the excess, and counting them
// would hold them all. Placed is called only if the namespace is over the quota.
func FindOverrun(quota *v1.ResourceQuota, pod *v1.Pod, placed func() []*v1.Pod, now time.Time) (Overrun, bool) {
	exceeded := Exceeded(quota)
	if len(exceeded) == 0 || !Matches(quota, pod) {
		return Overrun{}, false
	}
	charge := Charge(pod, now)
	var overruns []Overrun
	for _, name := range exceeded {
		if needed := charge[name]; !needed.IsZero() {
			overruns = append(overruns, Overrun{Quota: quota.Name, Resource: name, Hard: quota.Status.Hard[name], Needed: needed})
		}
	}
	if len(overruns) == 0 {
		return Overrun{}, false
	}
	for _, other := range placed() {
		if !Matches(quota, other) {
			continue
		}
		charge := Charge(other, now)
		for i := range overruns {
			if held := charge[overruns[i].Resource]; !held.IsZero() {
				overruns[i].Placed.Add(held)
				overruns[i].Holders = append(overruns[i].Holders, other)
			}
		}
	}
	for _, over := range overruns {
		total := over.Placed.DeepCopy()
		total.Add(over.Needed)
		if total.Cmp(over.Hard) > 0 {
			return over, true
		}
	}
	return Overrun{}, false
}
