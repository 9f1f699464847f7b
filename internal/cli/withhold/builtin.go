package withhold

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"headroom.internal/headroom/internal/base/names"
	"headroom.internal/headroom/internal/model/kinds"
)

// Filter cuts objects down for one snapshot.
type Filter struct {
	salt    Salt
	catalog *kinds.Catalog
	// known are by resource and group, as in "deployments.apps".
	known map[string]rule
}

// NewFilter keeps of a custom resource what the catalog needs to read it.
func NewFilter(salt Salt, catalog *kinds.Catalog) *Filter {
	return &Filter{salt: salt, catalog: catalog, known: knownResources(salt)}
}

// Knows tells whether a resource has a rule of its own, which it does if some command reads it by name.
func (f *Filter) Knows(resource schema.GroupResource) bool { return f.known[resource.String()] != nil }

// Object returns what is kept of an object. The two share memory.
func (f *Filter) Object(resource schema.GroupResource, object *unstructured.Unstructured) *unstructured.Unstructured {
	r := f.known[resource.String()]
	if r == nil {
		return f.custom(object)
	}
	return with(object, r(object.Object).(map[string]any))
}

// Name keeps no more than that an object exists, and what owns it.
func Name(object *unstructured.Unstructured) *unstructured.Unstructured {
	return with(object, map[string]any{"metadata": nameAndOwners(object.Object["metadata"])})
}

var nameAndOwners = only("name namespace uid creationTimestamp deletionTimestamp ownerReferences")

// with completes what is kept of an object with its kind and its metadata.
func with(object *unstructured.Unstructured, kept map[string]any) *unstructured.Unstructured {
	if kept["metadata"] == nil {
		kept["metadata"] = metadata(object.Object["metadata"])
	}
	kept["apiVersion"], kept["kind"] = object.GetAPIVersion(), object.GetKind()
	return &unstructured.Unstructured{Object: kept}
}

func knownResources(salt Salt) map[string]rule {
	object := func(spec, status rule) rule { return only("", fields{"spec": spec, "status": status}) }
	status := func(names string) rule { return only(names, fields{"conditions": conditions}) }
	template := fields{"template": salt.template}
	const replicas = "observedGeneration replicas readyReplicas availableReplicas updatedReplicas unavailableReplicas terminatingReplicas fullyLabeledReplicas " +
		"currentReplicas currentRevision updateRevision collisionCount"
	replicated := object(only("replicas selector minReadySeconds revisionHistoryLimit paused progressDeadlineSeconds strategy updateStrategy "+
		"serviceName podManagementPolicy persistentVolumeClaimRetentionPolicy ordinals", template, fields{"volumeClaimTemplates": claim}), status(replicas))
	jobSpec := only("parallelism completions activeDeadlineSeconds podFailurePolicy successPolicy backoffLimit backoffLimitPerIndex maxFailedIndexes "+
		"selector manualSelector ttlSecondsAfterFinished completionMode suspend podReplacementPolicy managedBy", template)
	// A driver's configuration is opaque, and left out.
	deviceClaimSpec := only("", fields{"devices": only("requests constraints")})
	webhooks := only("", fields{"webhooks": only("name namespaceSelector",
		fields{"clientConfig": only("caBundle", fields{"url": func(any) any { return Mark }})})})

	return map[string]rule{
		"events":      event,
		"limitranges": only("spec"),
		"namespaces":  only("", fields{"status": only("phase")}),
		"nodes": object(only("taints unschedulable"), only("capacity allocatable runtimeHandlers features declaredFeatures volumesInUse", fields{
			"conditions": conditions,
			"nodeInfo":   only("kernelVersion osImage containerRuntimeVersion kubeletVersion operatingSystem architecture swap"),
		})),
		"persistentvolumeclaims": claim,
		"persistentvolumes": object(only("capacity accessModes claimRef persistentVolumeReclaimPolicy storageClassName volumeMode nodeAffinity volumeAttributesClassName",
			disks, otherDisks), only("phase")),
		"pods":                   only("", fields{"metadata": datedMetadata, "spec": podSpec, "status": podStatus}),
		"replicationcontrollers": replicated,
		"resourcequotas":         only("spec status"),
		"services":               only("", fields{"spec": only("type ports clusterIP allocateLoadBalancerNodePorts")}),

		"controllerrevisions.apps": only("revision", fields{"data": only("", fields{"spec": only("", template)})}),
		"daemonsets.apps": object(only("selector updateStrategy minReadySeconds revisionHistoryLimit", template),
			status("observedGeneration currentNumberScheduled numberMisscheduled desiredNumberScheduled numberReady updatedNumberScheduled numberAvailable numberUnavailable")),
		"deployments.apps":  replicated,
		"replicasets.apps":  replicated,
		"statefulsets.apps": replicated,
		"cronjobs.batch": object(only("schedule timeZone startingDeadlineSeconds concurrencyPolicy suspend successfulJobsHistoryLimit failedJobsHistoryLimit",
			fields{"jobTemplate": only("", fields{"metadata": metadata, "spec": jobSpec})}), only("active lastScheduleTime lastSuccessfulTime")),
		"jobs.batch": only("", fields{"metadata": salt.jobMetadata, "spec": jobSpec,
			"status": status("startTime completionTime active succeeded failed terminating ready completedIndexes failedIndexes uncountedTerminatedPods")}),

		"horizontalpodautoscalers.autoscaling": object(only("scaleTargetRef minReplicas maxReplicas"), only("currentReplicas desiredReplicas")),
		"leases.coordination.k8s.io":           only("spec", fields{"metadata": datedMetadata}),
		"poddisruptionbudgets.policy":          object(whole, status("observedGeneration disruptedPods disruptionsAllowed currentHealthy desiredHealthy expectedPods")),
		"podgroups.scheduling.k8s.io":          object(whole, status("resourceClaimStatuses")),
		"priorityclasses.scheduling.k8s.io":    only("value globalDefault preemptionPolicy"),
		"runtimeclasses.node.k8s.io":           only("handler overhead scheduling"),

		"csidrivers.storage.k8s.io":           only("", fields{"spec": only("attachRequired storageCapacity volumeLifecycleModes seLinuxMount preventPodSchedulingIfMissing")}),
		"csinodes.storage.k8s.io":             only("spec"),
		"csistoragecapacities.storage.k8s.io": only("nodeTopology storageClassName capacity maximumVolumeSize"),
		"storageclasses.storage.k8s.io":       only("provisioner reclaimPolicy allowVolumeExpansion volumeBindingMode allowedTopologies"),
		"volumeattachments.storage.k8s.io":    object(only("attacher nodeName", fields{"source": only("persistentVolumeName")}), only("attached")),

		"deviceclasses.resource.k8s.io":    only("", fields{"spec": only("selectors extendedResourceName")}),
		"devicetaintrules.resource.k8s.io": only("spec"),
		"resourceclaims.resource.k8s.io": object(deviceClaimSpec, only("reservedFor", fields{
			"allocation": only("nodeSelector allocationTimestamp", fields{"devices": only("results")}),
			"devices":    only("driver pool device shareID", fields{"conditions": foreignCondition}),
		})),
		"resourceclaimtemplates.resource.k8s.io": only("", fields{"spec": only("", fields{"metadata": metadata, "spec": deviceClaimSpec})}),
		"resourceslices.resource.k8s.io":         only("spec"),

		"clusterroles.rbac.authorization.k8s.io":                         only("", fields{"rules": only("resources")}),
		"mutatingwebhookconfigurations.admissionregistration.k8s.io":     webhooks,
		"validatingwebhookconfigurations.admissionregistration.k8s.io":   webhooks,
		"validatingadmissionpolicies.admissionregistration.k8s.io":       only(""),
		"validatingadmissionpolicybindings.admissionregistration.k8s.io": only(""),

		"network-attachment-definitions.k8s.cni.cncf.io": only(""),
		"nodefacts." + names.Group:                       only("spec"),
		"noderesourcetopologies.topology.node.k8s.io":    only("zones attributes topologyPolicies", fields{"metadata": datedMetadata}),
	}
}
