# Generated from manifests/chart/templates/agent/rbac.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: headroom-agent
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: agent
  namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-agent
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: agent
rules:
  - apiGroups: [headroom.internal]
    resources: [nodefacts]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # The kubelet's settings.
  - apiGroups: [""]
    resources: [nodes/configz]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom-agent
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: headroom-agent
subjects:
  - kind: ServiceAccount
    name: headroom-agent
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-agent
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: agent
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-agent
  namespace: kube-node-lease
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-agent
subjects:
  - kind: ServiceAccount
    name: headroom-agent
    namespace: kube-system
