package workload

import "k8s.io/apimachinery/pkg/util/intstr"

// MaxSurge is how many pods the controller may run beyond those wanted.
func (w *Workload) MaxSurge(wanted int64) int64 { return scaled(w.Plan.Surge, wanted, true) }

// MaxUnavailable is how many pods the controller takes away before a new one has to run. Zero means that each new pod
// needs room beside the old ones.
func (w *Workload) MaxUnavailable(wanted int64) int64 {
	unavailable := scaled(w.Plan.Unavailable, wanted, w.Kind == DaemonSet)
	switch {
	case w.Plan.Strategy == Never, w.Plan.Strategy == Recreate:
		return wanted
	case w.MaxSurge(wanted) == 0:
		return max(1, unavailable)
	case w.Kind == Deployment:
		return unavailable
	}
	return 0
}

// scaled turns a number or percentage of total into a number. Validation has refused any other value.
func scaled(value intstr.IntOrString, total int64, roundUp bool) int64 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(&value, int(total), roundUp)
	return max(0, int64(n))
}
