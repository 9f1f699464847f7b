{{- if .Values.guard.enabled }}
{{- $it := list $ "guard" -}}
{{ include "headroom.serviceAccount" $it }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.clusterMetadata" $it }}
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, resourcequotas, limitranges, persistentvolumeclaims]
    verbs: [list, watch]
  # To learn what a template becomes. The admission policy headroom-guard allows only dry runs.
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, replicasets, controllerrevisions]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [list]
  - apiGroups: [headroom.internal]
    resources: [nodefacts]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
  # To tell whether a volume ties an updated pod to its node, and whether DRA provides a resource that it asks for.
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [get]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [list]
  {{- if .Values.guard.answerFit }}
  # To run the scheduler's filters for "kubectl headroom fit".
  - apiGroups: [""]
    resources: [persistentvolumes]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceslices, devicetaintrules, resourceclaims]
    verbs: [list]
  {{- end }}
  # To keep the caBundle and the paths current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [headroom-guard]
    verbs: [get, update]
---
{{ include "headroom.binding" (list $ "guard" "ClusterRole" "headroom-guard") }}
---
# Pods are handed to the scheduler only while it holds its Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.clusterMetadata" $it }}
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ include "headroom.schedulerLease" $ }}]
    verbs: [list, watch]
---
{{ include "headroom.binding" (list $ "guard" "Role" "headroom-guard" "kube-system") }}
---
# The agents' Leases, which say whose facts still count.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.clusterMetadata" $it }}
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
{{ include "headroom.binding" (list $ "guard" "Role" "headroom-guard" "kube-node-lease") }}
{{- end }}
