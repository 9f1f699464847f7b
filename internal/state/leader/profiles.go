package leader

import (
	"encoding/json"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/admission"
)

// publication is the content of the annotation. It names its writer, because the next holder leaves it in place.
type publication struct {
	Holder   string              `json:"holder"`
	Profiles []admission.Profile `json:"profiles"`
}

func published(lease *coordinationv1.Lease) (p publication) {
	if lease == nil || json.Unmarshal([]byte(lease.Annotations[names.ProfilesAnnotation]), &p) != nil {
		return publication{}
	}
	return p
}

func holder(lease *coordinationv1.Lease) string { return ptr.Deref(lease.Spec.HolderIdentity, "") }

// Profiles returns the profiles that a scheduler has published on its Lease, which may be nil.
// It returns none if there is nothing that can be read, or if another scheduler has taken the Lease since.
func Profiles(lease *coordinationv1.Lease) []admission.Profile {
	p := published(lease)
	if lease == nil || holder(lease) != "" && holder(lease) != p.Holder {
		return nil
	}
	return p.Profiles
}

// Profile returns the published profile of that name, or else the default one.
func Profile(lease *coordinationv1.Lease, name string) admission.Profile {
	profile, _ := admission.ProfileAmong(Profiles(lease), name)
	return profile
}

// LastProfiles returns what was published last, whoever holds the Lease now.
func LastProfiles(lease *coordinationv1.Lease) []admission.Profile { return published(lease).Profiles }

// SetProfiles writes its holder's profiles into a Lease, and reports whether that changed it.
func SetProfiles(lease *coordinationv1.Lease, profiles []admission.Profile) bool {
	encoded, _ := json.Marshal(publication{holder(lease), profiles}) // It holds only strings.
	changed := lease.Annotations[names.ProfilesAnnotation] != string(encoded)
	metav1.SetMetaDataAnnotation(&lease.ObjectMeta, names.ProfilesAnnotation, string(encoded))
	return changed
}
