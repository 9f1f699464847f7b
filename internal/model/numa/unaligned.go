package numa

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	v1helper "k8s.io/kubernetes/pkg/apis/core/v1/helper"
)

// Unaligned is a device that the kubelet does not keep in the zone of the CPUs.
type Unaligned struct {
	// Name is that of a resource or, with Claim, of one of the pod's resourceClaims.
	Name  string
	Claim bool
}

// unalignedOf counts every claim, because a network driver serves a pod's claim though no container names it.
func unalignedOf(pod *v1.Pod, grants []Grant) (all []Unaligned) {
	for _, g := range grants {
		for _, lot := range g.Lots {
			device := Unaligned{Name: string(lot.Resource)}
			if g.Works && lot.unaligned() && !slices.Contains(all, device) {
				all = append(all, device)
			}
		}
	}
	for _, claim := range pod.Spec.ResourceClaims {
		all = append(all, Unaligned{Name: claim.Name, Claim: true})
	}
	return all
}

func (l Lot) unaligned() bool {
	return !v1helper.IsNativeResource(l.Resource) && (l.Zones == 0 || l.Zoneless)
}
