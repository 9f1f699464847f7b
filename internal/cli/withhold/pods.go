package withhold

var securityContext = only("capabilities privileged seLinuxOptions seLinuxChangePolicy runAsUser runAsGroup runAsNonRoot readOnlyRootFilesystem "+
	"allowPrivilegeEscalation procMount seccompProfile appArmorProfile supplementalGroups supplementalGroupsPolicy fsGroup fsGroupChangePolicy sysctls",
	fields{"windowsOptions": only("hostProcess")})

// container leaves out the command, the arguments, the environment, the probes and the hooks.
var container = only("name image imagePullPolicy ports resources resizePolicy restartPolicy restartPolicyRules volumeDevices targetContainerName "+
	"terminationMessagePath terminationMessagePolicy",
	fields{"securityContext": securityContext, "volumeMounts": only("name mountPath readOnly recursiveReadOnly mountPropagation")})

// disks has what the scheduler's filters need to tell one disk from another, and the fields that have defaults.
var disks = fields{
	"awsElasticBlockStore": only("volumeID partition readOnly"),
	"azureDisk":            only("diskName diskURI cachingMode fsType kind readOnly"),
	"azureFile":            only("shareName secretName readOnly"),
	"cinder":               only("volumeID readOnly"),
	"csi":                  only("driver volumeHandle readOnly"),
	"gcePersistentDisk":    only("pdName partition readOnly"),
	"hostPath":             only("path type"),
	"iscsi":                only("iqn iscsiInterface readOnly"),
	"local":                only("path"),
	"portworxVolume":       only("volumeID readOnly"),
	"rbd":                  only("monitors image pool user keyring readOnly"),
	"scaleIO":              only("storageMode fsType"),
	"vsphereVolume":        only("volumePath"),
}

var otherDisks = present("cephfs fc flexVolume flocker gitRepo glusterfs nfs photonPersistentDisk quobyte storageos")

var volume = only("name emptyDir image persistentVolumeClaim", disks, otherDisks, fields{
	"configMap":   only("name defaultMode"),
	"downwardAPI": only("defaultMode"),
	"ephemeral":   only("", fields{"volumeClaimTemplate": claim}),
	"projected":   only("defaultMode"),
	"secret":      only("secretName defaultMode"),
})

var claim = only("", fields{
	"metadata": metadata,
	"spec":     only("accessModes selector resources volumeName storageClassName volumeMode dataSource dataSourceRef volumeAttributesClassName"),
	"status": only("phase accessModes capacity allocatedResources allocatedResourceStatuses currentVolumeAttributesClassName modifyVolumeStatus",
		fields{"conditions": conditions}),
})

var podSpec = only("restartPolicy terminationGracePeriodSeconds activeDeadlineSeconds dnsPolicy nodeSelector serviceAccountName serviceAccount "+
	"automountServiceAccountToken nodeName hostNetwork hostPID hostIPC hostUsers shareProcessNamespace affinity schedulerName tolerations "+
	"priorityClassName priority readinessGates runtimeClassName enableServiceLinks preemptionPolicy overhead topologySpreadConstraints os "+
	"schedulingGates resourceClaims resources schedulingGroup evictionResponders hostname subdomain",
	fields{"volumes": volume, "initContainers": container, "containers": container, "ephemeralContainers": container, "securityContext": securityContext})

var podTemplate = only("", fields{"metadata": metadata, "spec": podSpec})

// containerState leaves out the termination message, which is the container's own output.
var containerState = only("running", fields{"waiting": conditions, "terminated": only("exitCode signal reason startedAt finishedAt")})

var containerStatus = only("name ready restartCount image started allocatedResources resources",
	fields{"state": containerState, "lastState": containerState})

var podStatus = only("observedGeneration phase reason nominatedNodeName startTime qosClass resize resourceClaimStatuses "+
	"extendedResourceClaimStatus allocatedResources resources nodeAllocatableResourceClaimStatuses",
	fields{"message": podMessage, "conditions": conditions, "initContainerStatuses": containerStatus, "containerStatuses": containerStatus})
