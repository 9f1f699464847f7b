{{- if .Values.agent.enabled }}
{{- $it := list $ "agent" -}}
{{ include "headroom.serviceAccount" $it }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.clusterMetadata" $it }}
  {{- if .Values.agent.kubeletsWithoutPodsAPI }}
  annotations:
    kubernetes.io/description: >-
      nodes/pods gives the agent pod UIDs and static pods where a kubelet serves no Pods API, as by default before 1.37.
      Once every kubelet serves it, drop that rule, or set the chart's agent.kubeletsWithoutPodsAPI to false.
  {{- end }}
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
  {{- if .Values.agent.kubeletsWithoutPodsAPI }}
  - apiGroups: [""]
    resources: [nodes/pods]
    verbs: [get]
  {{- end }}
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
