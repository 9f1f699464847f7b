package withhold

import (
	"encoding/json"
	"slices"
	"strings"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/multus"
)

const identity = "name generateName namespace uid resourceVersion generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds " +
	"labels ownerReferences finalizers"

var (
	metadata = only(identity, fields{"annotations": each(annotations)})
	// datedMetadata is for the kinds whose managedFields tell when something was written, or by whom.
	datedMetadata = only(identity, fields{"annotations": each(annotations), "managedFields": only("time subresource fieldsType", fields{"fieldsV1": ownedFields})})
)

// keptAnnotations are the starts of the keys that Headroom or the scheduler's plugins read.
var keptAnnotations = []string{
	names.Group + "/",
	"batch.kubernetes.io/",
	"cluster-autoscaler.kubernetes.io/safe-to-evict",
	"container.apparmor.security.beta.kubernetes.io/",
	"controller.kubernetes.io/pod-deletion-cost",
	"deployment.kubernetes.io/",
	"deprecated.daemonset.template.generation",
	"karpenter.sh/do-not-disrupt",
	"kubectl.kubernetes.io/restartedAt",
	"kubernetes.io/config.mirror",
	"kubernetes.io/config.source",
	"kubernetes.io/limit-ranger",
	"meta.helm.sh/release-name",
	"pv.kubernetes.io/",
	"resource.kubernetes.io/",
	"storage.alpha.kubernetes.io/migrated-plugins",
	"storageclass.beta.kubernetes.io/is-default-class",
	"storageclass.kubernetes.io/is-default-class",
	"topology.node.k8s.io/fingerprint",
	"volume.beta.kubernetes.io/storage-",
	"volume.kubernetes.io/",
	multus.ResourceAnnotation,
	multus.NodeSelectorAnnotation,
}

func annotations(all map[string]any) map[string]any {
	kept := map[string]any{}
	for key, value := range all {
		switch text, _ := value.(string); {
		case key == multus.NetworksAnnotation || key == multus.DefaultNetworkAnnotation:
			// Its JSON form can hold arguments for a CNI plugin.
			kept[key] = multus.Names(text)
		case slices.ContainsFunc(keptAnnotations, func(start string) bool { return strings.HasPrefix(key, start) }):
			kept[key] = value
		}
	}
	return kept
}

// ownedFields keeps the few fields whose writer is asked for. The rest would spell out the keys of lists and maps.
func ownedFields(value any) any {
	text, _ := json.Marshal(value) // It was decoded from JSON.
	kept := map[string]any{}
	for _, field := range []string{"f:nodeName", "f:phase", "f:zones"} {
		if strings.Contains(string(text), `"`+field+`"`) {
			kept[field] = map[string]any{}
		}
	}
	return kept
}
