package leader

import (
	"slices"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
)

// Preferred names the profile that gets adopted and handed-over pods, unless the guard is told another.
func Preferred(published []admission.Profile) string {
	has := func(name string) bool {
		return slices.ContainsFunc(published, func(p admission.Profile) bool { return p.Name == name })
	}
	switch {
	case len(published) == 0 || has(names.Scheduler):
		return names.Scheduler
	case has(v1.DefaultSchedulerName):
		return v1.DefaultSchedulerName
	}
	return published[0].Name
}
