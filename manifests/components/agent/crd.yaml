# Generated from manifests/chart/templates/agent/crd.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  name: nodefacts.headroom.internal
spec:
  group: headroom.internal
  names:
    kind: NodeFacts
    listKind: NodeFactsList
    plural: nodefacts
    singular: nodefacts
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kubelet.topologyManagerPolicy
      name: Topology
      type: string
    - jsonPath: .spec.kubelet.topologyManagerScope
      name: Scope
      type: string
    - jsonPath: .spec.kubelet.cpuManagerPolicy
      name: CPU
      type: string
    - jsonPath: .spec.kubelet.memoryManagerPolicy
      name: Memory
      type: string
    - jsonPath: .spec.kubelet.reservedCPUs
      name: Reserved CPUs
      type: string
    - jsonPath: .spec.appArmor
      name: AppArmor
      priority: 1
      type: boolean
    - jsonPath: .spec.kubelet.allowedUnsafeSysctls
      name: Unsafe sysctls
      priority: 1
      type: string
    - jsonPath: .spec.kubelet.version
      name: Version
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: NodeFacts is what only a node knows about the pods that its kubelet
          would admit. It has its Node's name.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: NodeFactsSpec is one consistent reading of a node.
            properties:
              appArmor:
                description: AppArmor tells whether the host enforces AppArmor. It
                  is absent when the agent cannot tell.
                type: boolean
              devices:
                description: Devices are the resources that device plugins have registered.
                items:
                  description: DevicePool is the devices of one extended resource.
                  properties:
                    groups:
                      items:
                        description: DeviceGroup counts the devices, free or busy,
                          that lie in the same zones.
                        properties:
                          healthy:
                            format: int32
                            minimum: 0
                            type: integer
                          unhealthy:
                            format: int32
                            minimum: 0
                            type: integer
                          zones:
                            description: Zones is empty for devices that report none.
                            items:
                              format: int32
                              type: integer
                            type: array
                        required:
                        - healthy
                        type: object
                      type: array
                    resource:
                      description: ResourceName is the name identifying various resources
                        in a ResourceList.
                      type: string
                    unplaced:
                      description: Unplaced counts unhealthy devices whose zones the
                        kubelet does not reveal.
                      format: int32
                      minimum: 0
                      type: integer
                  required:
                  - resource
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - resource
                x-kubernetes-list-type: map
              kubelet:
                description: KubeletSettings are the effective settings that bear
                  on admission.
                properties:
                  allowedUnsafeSysctls:
                    items:
                      type: string
                    type: array
                  cpuManagerPolicy:
                    type: string
                  cpuManagerPolicyOptions:
                    additionalProperties:
                      type: string
                    type: object
                  memoryManagerPolicy:
                    type: string
                  podLevelResourceManagers:
                    description: PodLevelResourceManagers is the state of the feature
                      gate of that name.
                    type: boolean
                  podLevelResources:
                    description: PodLevelResources is the state of the feature gate
                      of that name.
                    type: boolean
                  reservedCPUs:
                    description: ReservedCPUs are the CPUs that the static policy
                      never hands out, such as "0,4-5".
                    pattern: ^([0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*)?$
                    type: string
                  topologyManagerPolicy:
                    type: string
                  topologyManagerPolicyOptions:
                    additionalProperties:
                      type: string
                    type: object
                  topologyManagerScope:
                    type: string
                  version:
                    description: Version is the kubelet's release, such as v1.37.2.
                    type: string
                required:
                - cpuManagerPolicy
                - memoryManagerPolicy
                - podLevelResources
                - topologyManagerPolicy
                - topologyManagerScope
                type: object
              memoryLedger:
                description: MemoryLedger is present when Pods do not tell what each
                  zone has left, as when pinned memory spans zones.
                properties:
                  ended:
                    description: Ended are blocks that the books still count and no
                      active pod holds. The next admission frees them.
                    items:
                      description: |-
                        MemoryBlock is memory pinned for one container, or for the whole pod if Container is empty.
                        A block of no bytes still ties its zones into a group.
                      properties:
                        bytes:
                          format: int64
                          minimum: 0
                          type: integer
                        container:
                          type: string
                        resource:
                          description: ResourceName is the name identifying various
                            resources in a ResourceList.
                          type: string
                        zones:
                          items:
                            format: int32
                            type: integer
                          minItems: 1
                          type: array
                      required:
                      - bytes
                      - container
                      - resource
                      - zones
                      type: object
                    type: array
                  zones:
                    description: Zones are in the order of the node's Zones.
                    items:
                      description: ZoneLedger is the memory manager's entry for one
                        zone.
                      properties:
                        group:
                          description: Group is the only set of zones as which this
                            one is offered while a block lies in it.
                          items:
                            format: int32
                            type: integer
                          type: array
                        pinned:
                          additionalProperties:
                            format: int64
                            type: integer
                          description: Pinned is the bytes that are handed out, by
                            resource.
                          type: object
                      type: object
                    type: array
                required:
                - zones
                type: object
              pods:
                description: Pods are the active pods that hold exclusive CPUs, pinned
                  memory or devices.
                items:
                  description: PodHolding is what the containers of one pod hold,
                    init containers included, each thing counted once.
                  properties:
                    cpus:
                      description: CPUs are its exclusive CPUs, such as "2-3,10-11".
                      pattern: ^([0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*)?$
                      type: string
                    devices:
                      items:
                        description: HeldDevices counts the devices that a pod holds
                          of one DeviceGroup.
                        properties:
                          healthy:
                            format: int32
                            minimum: 0
                            type: integer
                          resource:
                            description: ResourceName is the name identifying various
                              resources in a ResourceList.
                            type: string
                          unhealthy:
                            format: int32
                            minimum: 0
                            type: integer
                          zones:
                            items:
                              format: int32
                              type: integer
                            type: array
                        required:
                        - healthy
                        - resource
                        type: object
                      type: array
                    memory:
                      items:
                        description: |-
                          MemoryBlock is memory pinned for one container, or for the whole pod if Container is empty.
                          A block of no bytes still ties its zones into a group.
                        properties:
                          bytes:
                            format: int64
                            minimum: 0
                            type: integer
                          container:
                            type: string
                          resource:
                            description: ResourceName is the name identifying various
                              resources in a ResourceList.
                            type: string
                          zones:
                            items:
                              format: int32
                              type: integer
                            minItems: 1
                            type: array
                        required:
                        - bytes
                        - container
                        - resource
                        - zones
                        type: object
                      type: array
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                  required:
                  - uid
                  type: object
                maxItems: 4096
                type: array
              staticPods:
                description: StaticPods are the admitted static pods, with or without
                  a mirror in the API.
                items:
                  description: StaticPod is the room that a static pod takes.
                  properties:
                    hostPorts:
                      items:
                        description: HostPort is a port that a pod takes on its node.
                        properties:
                          ip:
                            type: string
                          port:
                            format: int32
                            maximum: 65535
                            minimum: 1
                            type: integer
                          protocol:
                            description: Protocol defines network protocols supported
                              for things like container ports.
                            type: string
                        required:
                        - port
                        - protocol
                        type: object
                      type: array
                    name:
                      type: string
                    namespace:
                      type: string
                    requests:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: ResourceList is a set of (resource name, quantity)
                        pairs.
                      type: object
                    uid:
                      description: UID is the kubelet's own, which a mirror pod carries
                        in its kubernetes.io/config.mirror annotation.
                      type: string
                  required:
                  - name
                  - namespace
                  - uid
                  type: object
                maxItems: 1024
                type: array
              zones:
                description: Zones are the machine's NUMA nodes, by ascending ID.
                items:
                  description: Zone is one NUMA node.
                  properties:
                    cores:
                      items:
                        description: Core is one physical core.
                        properties:
                          cpus:
                            description: CPUs are its hardware threads, such as "0,8".
                            pattern: ^([0-9]{1,5}(-[0-9]{1,5})?(,[0-9]{1,5}(-[0-9]{1,5})?)*)?$
                            type: string
                          socket:
                            format: int32
                            type: integer
                          uncoreCache:
                            description: UncoreCache is the ID of its last-level cache,
                              if the machine reports one.
                            format: int32
                            type: integer
                        required:
                        - cpus
                        - socket
                        type: object
                      type: array
                    distances:
                      description: Distances to every zone, in the order of Zones.
                      items:
                        format: int32
                        type: integer
                      type: array
                    id:
                      format: int32
                      minimum: 0
                      type: integer
                    memory:
                      description: Memory has an entry for ordinary memory and one
                        for each hugepage size.
                      items:
                        description: ZoneMemory is one kind of memory in one zone,
                          in bytes.
                        properties:
                          allocatable:
                            description: Allocatable is what the static memory manager
                              may pin.
                            format: int64
                            minimum: 0
                            type: integer
                          resource:
                            description: ResourceName is the name identifying various
                              resources in a ResourceList.
                            type: string
                          takenByHost:
                            description: TakenByHost is hugepages in use beyond what
                              pods asked for. The kubelet does not count them.
                            format: int64
                            minimum: 0
                            type: integer
                          total:
                            format: int64
                            minimum: 0
                            type: integer
                        required:
                        - allocatable
                        - resource
                        - total
                        type: object
                      type: array
                  required:
                  - id
                  type: object
                maxItems: 1024
                type: array
                x-kubernetes-list-map-keys:
                - id
                x-kubernetes-list-type: map
            required:
            - kubelet
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources: {}
