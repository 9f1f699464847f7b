{{- if .Values.guard.enabled }}
{{- $it := list $ "guard" -}}
# RBAC cannot limit the guard's right to create pods to dry runs, nor the type of its Secret. This does.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.clusterMetadata" $it }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [pods, secrets]
        operations: [CREATE]
  matchConditions:
    - name: is-the-guard
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:headroom-guard'
  validations:
    - expression: request.resource.resource != 'pods' || request.?dryRun.orValue(false)
      message: the guard may create a pod only as a dry run
      reason: Forbidden
    # Kubernetes would fill a Secret of another type with the token of any account that it names.
    - expression: request.resource.resource != 'secrets' || dyn(object).type == 'Opaque'
      message: the guard may create only an Opaque Secret
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.clusterMetadata" $it }}
spec:
  policyName: headroom-guard
  validationActions: [Deny]
{{- end }}
