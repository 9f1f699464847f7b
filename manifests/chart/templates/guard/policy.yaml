{{- if .Values.guard.enabled }}
{{- $it := list $ "guard" -}}
# RBAC cannot limit the guard's right to create pods to dry runs. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.clusterMetadata" $it }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [pods]
        operations: [CREATE]
  matchConditions:
    - name: is-the-guard
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:headroom-guard'
  validations:
    - expression: request.?dryRun.orValue(false)
      message: the guard may create a pod only as a dry run
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.clusterMetadata" $it }}
spec:
  policyName: headroom-guard
  validationActions: [Deny]
{{- end }}
