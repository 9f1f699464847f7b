{{- $it := list $ "scheduler" -}}
{{- if not .Values.scheduler.staticPod -}}
{{ include "headroom.serviceAccount" $it }}
---
# The stock scheduler's roles, which the API server keeps in step with its own version.
{{ include "headroom.binding" (list $ "scheduler" "ClusterRole" "system:kube-scheduler") }}
---
{{ include "headroom.binding" (list $ "scheduler" "ClusterRole" "system:volume-scheduler") }}
---
{{ include "headroom.binding" (list $ "scheduler" "Role" "extension-apiserver-authentication-reader" "kube-system") }}
---
# Leader election. The stock role already allows creating a Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.clusterMetadata" $it }}
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [headroom-scheduler]
    verbs: [get, update]
---
{{ include "headroom.binding" (list $ "scheduler" "Role" "headroom-scheduler" "kube-system") }}
---
{{- end }}
# What Headroom's plugins read. They write nothing that the stock scheduler does not.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.clusterMetadata" $it }}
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
{{ include "headroom.binding" (list $ "scheduler" "ClusterRole" "headroom-scheduler") }}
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
{{ include "headroom.binding" (list $ "scheduler" "Role" "headroom-scheduler" "kube-node-lease") }}
---
# A tenant may be allowed to edit its own namespace. That must not let it choose whether Headroom holds its pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "headroom.clusterMetadata" $it }}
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
{{ include "headroom.clusterMetadata" $it }}
spec:
  policyName: headroom-scheduler
  validationActions: [Deny]
