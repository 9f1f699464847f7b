{{- if .Values.agent.enabled }}
{{- $it := list $ "agent" -}}
{{ include "headroom.serviceAccount" $it }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.clusterMetadata" $it }}
rules:
  - apiGroups: [headroom.internal]
    resources: [nodefacts]
    verbs: [get, list, watch, create, update]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # The kubelet's settings, and its pods where it serves no Pods API.
  - apiGroups: [""]
    resources: [nodes/configz, nodes/pods]
    verbs: [get]
---
{{ include "headroom.binding" (list $ "agent" "ClusterRole" "headroom-agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.clusterMetadata" $it }}
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, update, delete]
---
{{ include "headroom.binding" (list $ "agent" "Role" "headroom-agent" "kube-node-lease") }}
{{- end }}
