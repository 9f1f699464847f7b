package admission

import (
	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// ChosenMode is the mode that a namespace's label chooses. It is empty for a nil namespace, and for any value but enforce and warn.
func ChosenMode(namespace *v1.Namespace) configv1.Mode {
	if namespace != nil {
		if mode := configv1.Mode(namespace.Labels[names.ModeLabel]); mode == configv1.Enforce || mode == configv1.Warn {
			return mode
		}
	}
	return ""
}

// ModeIn is the mode of a check in a namespace, which may be nil. No label turns on a check that is off.
func ModeIn(namespace *v1.Namespace, configured configv1.Mode) configv1.Mode {
	if chosen := ChosenMode(namespace); chosen != "" && configured != configv1.Off {
		return chosen
	}
	return configured
}

// In is the profile as it treats the pods of a namespace, which may be nil.
func (p Profile) In(namespace *v1.Namespace) Profile {
	p.NodeAdmission = ModeIn(namespace, p.NodeAdmission)
	p.RejectionBackoff = ModeIn(namespace, p.RejectionBackoff)
	p.QuotaHeadroom = ModeIn(namespace, p.QuotaHeadroom)
	return p
}
