# Generated from manifests/chart/templates/scheduler/rbac.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  namespace: kube-system
---
# What Headroom's plugins read. They write nothing that the stock scheduler does not.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
rules:
  - apiGroups: [""]
    resources: [resourcequotas]
    verbs: [list, watch]
  # Only a kubelet's Event tells that a DRA driver fails.
  - apiGroups: [""]
    resources: [events]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [headroom.internal]
    resources: [nodefacts]
    verbs: [list, watch]
  - apiGroups: [topology.node.k8s.io]
    resources: [noderesourcetopologies]
    verbs: [list, watch]
---
# The stock scheduler's roles, which the API server keeps in step with its own version.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom-scheduler-kube-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:kube-scheduler
subjects:
  - kind: ServiceAccount
    name: headroom-scheduler
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom-scheduler-volume-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:volume-scheduler
subjects:
  - kind: ServiceAccount
    name: headroom-scheduler
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: headroom-scheduler
subjects:
  - kind: ServiceAccount
    name: headroom-scheduler
    namespace: kube-system
---
# Leader election. The stock role already allows creating a Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [headroom-scheduler]
    verbs: [get, update]
---
# The agents' Leases, which say whose facts still count.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-scheduler-extension-apiserver-authentication-reader
  namespace: kube-system
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: extension-apiserver-authentication-reader
subjects:
  - kind: ServiceAccount
    name: headroom-scheduler
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-scheduler
  namespace: kube-system
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-scheduler
subjects:
  - kind: ServiceAccount
    name: headroom-scheduler
    namespace: kube-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-scheduler
  namespace: kube-node-lease
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-scheduler
subjects:
  - kind: ServiceAccount
    name: headroom-scheduler
    namespace: kube-system
---
# A tenant may be allowed to edit its own namespace. That must not let it choose whether Headroom holds its pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: changes-the-mode
      expression: >-
        object.metadata.?labels[?'headroom.internal/mode'].orValue('') !=
        (oldObject == null ? '' : oldObject.metadata.?labels[?'headroom.internal/mode'].orValue(''))
  validations:
    - expression: authorizer.group('').resource('namespaces').check('update').allowed()
      message: only someone who may update every namespace may change the label headroom.internal/mode
      reason: Forbidden
    - expression: object.metadata.?labels[?'headroom.internal/mode'].orValue('warn') in ['warn', 'enforce']
      message: the label headroom.internal/mode must be warn or enforce
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
spec:
  policyName: headroom-scheduler
  validationActions: [Deny]
