# Generated from manifests/chart/templates/scale-up/placeholders.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
# Without a class of their own they would get the cluster's default, which an autoscaler may ignore.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: headroom-scale-up
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scale-up
value: 0
preemptionPolicy: Never
---
# The scheduler asks for nodes with pods that never run. They have a namespace to themselves,
# since whoever may create pods in a namespace can act as its service accounts.
apiVersion: v1
kind: Namespace
metadata:
  name: headroom-scale-up
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scale-up
    pod-security.kubernetes.io/enforce: restricted
---
# The stock role already allows deleting a pod and writing its status.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-scheduler-placeholders
  namespace: headroom-scale-up
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-scheduler-placeholders
  namespace: headroom-scale-up
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-scheduler-placeholders
subjects:
  - kind: ServiceAccount
    name: headroom-scheduler
    namespace: kube-system
