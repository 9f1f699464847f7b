# Generated from manifests/chart/templates/scale-up/node-labels.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
# Karpenter ignores a pod that names hosts, so placeholders rule the present nodes out by a label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-scheduler-node-labels
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: headroom-scheduler-node-labels
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: headroom-scheduler-node-labels
subjects:
  - kind: ServiceAccount
    name: headroom-scheduler
    namespace: kube-system
---
# RBAC cannot limit that right to one label. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: headroom-scale-up
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scale-up
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [nodes]
        operations: [UPDATE]
  matchConditions:
    - name: is-the-scheduler
      expression: request.userInfo.username == 'system:serviceaccount:kube-system:headroom-scheduler'
  variables:
    - name: before
      expression: oldObject.metadata.?labels.orValue({})
    - name: after
      expression: object.metadata.?labels.orValue({})
  validations:
    - expression: >-
        variables.before.all(k, k == 'headroom.internal/node-id' || k in variables.after) &&
        variables.after.all(k, k == 'headroom.internal/node-id' || k in variables.before && variables.before[k] == variables.after[k]) &&
        object.?spec == oldObject.?spec &&
        object.metadata.?annotations == oldObject.metadata.?annotations &&
        object.metadata.?finalizers == oldObject.metadata.?finalizers &&
        object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences
      message: the scheduler may change only the label headroom.internal/node-id of a node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: headroom-scale-up
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scale-up
spec:
  policyName: headroom-scale-up
  validationActions: [Deny]
