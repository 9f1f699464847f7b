# Generated from manifests/chart/templates/guard/rbac.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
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
  # To keep the caBundle and the paths current.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [headroom-guard]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: headroom-guard
subjects:
  - kind: ServiceAccount
    name: headroom-guard
    namespace: kube-system
---
# Pods are handed to the scheduler only while it holds its Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [headroom-scheduler]
    verbs: [list, watch]
---
# The agents' Leases, which say whose facts still count.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-guard
  namespace: kube-system
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-guard
subjects:
  - kind: ServiceAccount
    name: headroom-guard
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-guard
  namespace: kube-node-lease
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-guard
subjects:
  - kind: ServiceAccount
    name: headroom-guard
    namespace: kube-system
