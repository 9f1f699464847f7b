package message

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"headroom.internal/headroom/internal/model/quota"
)

// OverQuota explains a hold for quota. Stuck are the placed pods that are Terminating or on a lost node.
func OverQuota(over quota.Overrun, stuck []*v1.Pod, namespace string) Sentences {
	least := over.Placed.DeepCopy()
	least.Add(over.Needed)
	sentences := Sentences{advise(
		fmt.Sprintf("The namespace is over its ResourceQuota %s: the pod needs %s of %s, and pods already on nodes hold %s of the %s allowed",
			over.Quota, &over.Needed, over.Resource, &over.Placed, &over.Hard),
		Help(fmt.Sprintf(string(RaiseQuota), &least)))}
	if len(stuck) > 0 {
		sentences = append(sentences, "Part of it is held by pods that are Terminating or on a lost node: "+NamePods(stuck, namespace)+".")
	}
	return sentences
}
