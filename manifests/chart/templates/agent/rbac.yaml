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
  {{- if ne (.Values.agent.kubeletSettings | default "") "process" }}
  # The kubelet's settings.
  - apiGroups: [""]
    resources: [nodes/configz]
    verbs: [get]
  {{- end }}
  {{- if .Values.agent.kubeletsWithoutPodsAPI }}
  - apiGroups: [""]
    resources: [nodes/pods]
    verbs: [get]
  {{- end }}
  {{- if include "headroom.onOpenShift" $ }}
  # The one built-in constraint that allows both host mounts and an SELinux type.
  - apiGroups: [security.openshift.io]
    resources: [securitycontextconstraints]
    resourceNames: [privileged]
    verbs: [use]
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
