{{- if eq ((.Values.scaleUp).autoscaler | default "") "karpenter" }}
{{- $it := list $ "scale-up" }}
{{- $user := .Values.scheduler.staticPod | ternary "system:kube-scheduler" (printf "system:serviceaccount:%s:headroom-scheduler" .Release.Namespace) -}}
# Karpenter ignores a pod that names hosts, so placeholders rule the present nodes out by a label.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: headroom-scheduler-node-labels
  labels:
    {{- include "headroom.labels" (list $ "scheduler") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [patch]
---
{{ include "headroom.binding" (list $ "scheduler" "ClusterRole" "headroom-scheduler-node-labels") }}
---
# RBAC cannot limit that right to one label. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.clusterMetadata" $it }}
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
      expression: request.userInfo.username == '{{ $user }}'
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
{{ include "headroom.clusterMetadata" $it }}
spec:
  policyName: headroom-scale-up
  validationActions: [Deny]
{{- end }}
