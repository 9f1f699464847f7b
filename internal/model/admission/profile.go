package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/base/names"
	configv1 "headroom.internal/headroom/pkg/apis/config/v1"
)

// Profile is what the guard and the kubectl plugin must know of a scheduler's profile in order to answer as it does.
// A scheduler publishes it as JSON, which programs of other releases read.
type Profile struct {
	Name string `json:"name"`
	// A plugin that the profile disables is off.
	NodeAdmission    configv1.Mode `json:"nodeAdmission"`
	RejectionBackoff configv1.Mode `json:"rejectionBackoff"`
	QuotaHeadroom    configv1.Mode `json:"quotaHeadroom"`
	// ZonePacking is empty for a profile that does not choose among nodes by their zones.
	ZonePacking configv1.Strategy `json:"zonePacking,omitempty"`
	// IgnoredByFit is what the stock NodeResourcesFit ignores. IgnoredByAdmission is what NodeAdmission ignores besides.
	IgnoredByFit       Ignored `json:"ignoredByFit,omitzero"`
	IgnoredByAdmission Ignored `json:"ignoredByAdmission,omitzero"`
	// Autoscaler is the one that the profile asks for nodes, if any.
	Autoscaler configv1.Autoscaler `json:"autoscaler,omitempty"`
}

// DefaultProfile is the profile of a scheduler that was given no configuration.
func DefaultProfile(name string) Profile {
	return Profile{Name: name, NodeAdmission: configv1.Enforce, RejectionBackoff: configv1.Enforce, QuotaHeadroom: configv1.Enforce, ZonePacking: configv1.Pack}
}

// Policy is the profile's policy, given which resources DRA backs and the cluster's RuntimeClasses.
func (p Profile) Policy(backedByDRA func(v1.ResourceName) bool, classes RuntimeClasses) Policy {
	return Policy{
		Ignored:         func(name v1.ResourceName) bool { return p.IgnoredByFit.Has(name) || p.IgnoredByAdmission.Has(name) },
		BackedByDRA:     backedByDRA,
		RuntimeClasses:  classes,
		AlignsOnRequest: true,
	}
}

// Ignored lists extended resources by name, and by the prefix before their slash.
type Ignored struct {
	Resources []string `json:"resources,omitempty"`
	Groups    []string `json:"groups,omitempty"`
}

// Has tells whether a resource is listed.
func (i Ignored) Has(name v1.ResourceName) bool {
	group, _, _ := strings.Cut(string(name), "/")
	return slices.Contains(i.Resources, string(name)) || slices.Contains(i.Groups, group)
}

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

// ProfileAmong is the published profile of that name, or else the default one. served tells whether Headroom's scheduler
// takes such pods at all. One that has published nothing is taken to run with its defaults.
func ProfileAmong(published []Profile, name string) (profile Profile, served bool) {
	if i := slices.IndexFunc(published, func(p Profile) bool { return p.Name == name }); i >= 0 {
		return published[i], true
	}
	return DefaultProfile(name), len(published) == 0 && name == names.Scheduler
}
