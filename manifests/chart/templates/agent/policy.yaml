{{- if .Values.agent.enabled }}
{{- $it := list $ "agent" -}}
# RBAC cannot tie an agent's writes to its node. This does, through the node that the pod's token names.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.clusterMetadata" $it }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [headroom.internal]
        apiVersions: ["*"]
        resources: [nodefacts]
        operations: [CREATE, UPDATE, DELETE]
      - apiGroups: [coordination.k8s.io]
        apiVersions: ["*"]
        resources: [leases]
        operations: [CREATE, UPDATE, DELETE]
  matchConditions:
    - name: is-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ include "headroom.namespace" $it }}:headroom-agent'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: objects
      expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
    - name: lease
      expression: "'headroom-agent-' + variables.node"
  validations:
    - expression: variables.node != ''
      message: an agent's token must name its node
      reason: Forbidden
    - expression: request.resource.resource != 'nodefacts' || variables.objects.all(o, o.metadata.name == variables.node)
      messageExpression: "'the agent of node ' + variables.node + ' may write only that node\\'s facts'"
      reason: Forbidden
    # A name past the limit of 253 characters is cut and ends in a hash.
    - expression: >-
        request.resource.resource != 'leases' || variables.objects.all(o,
        o.metadata.?labels[?'headroom.internal/agent'].orValue('') == 'true' &&
        o.?spec.?holderIdentity.orValue('') == variables.node &&
        (o.metadata.name == variables.lease ||
        size(variables.lease) > 253 && o.metadata.name.startsWith(variables.lease.substring(0, 235))))
      messageExpression: "'the agent of node ' + variables.node + ' may write only its own Lease'"
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "headroom.clusterMetadata" $it }}
spec:
  policyName: headroom-agent
  validationActions: [Deny]
{{- end }}
