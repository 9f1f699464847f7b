package leader

import (
	"encoding/json"
	"slices"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
)

// Profiles returns the profiles that a scheduler has published on its Lease, which may be nil.
// It returns none if there is nothing that can be read.
func Profiles(lease *coordinationv1.Lease) []admission.Profile {
	var profiles []admission.Profile
	if lease == nil || json.Unmarshal([]byte(lease.Annotations[names.ProfilesAnnotation]), &profiles) != nil {
		return nil
	}
	return profiles
}

// Profile returns the published profile of that name, or else the default one.
func Profile(lease *coordinationv1.Lease, name string) admission.Profile {
	profiles := Profiles(lease)
	if i := slices.IndexFunc(profiles, func(p admission.Profile) bool { return p.Name == name }); i >= 0 {
		return profiles[i]
	}
	return admission.DefaultProfile(name)
}

// SetProfiles writes profiles into a Lease, and reports whether that changed it.
func SetProfiles(lease *coordinationv1.Lease, profiles []admission.Profile) bool {
	encoded, _ := json.Marshal(profiles) // A Profile holds only strings.
	changed := lease.Annotations[names.ProfilesAnnotation] != string(encoded)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, names.ProfilesAnnotation, string(encoded))
	return changed
}
