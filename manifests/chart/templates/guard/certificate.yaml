{{- if and .Values.guard.enabled (not .Values.guard.tlsSecret) }}
{{- $it := list $ "guard" -}}
# Installed empty for the guard to fill, since a right to create Secrets cannot be limited to one name.
apiVersion: v1
kind: Secret
{{ include "headroom.metadata" $it }}
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-guard-certificate
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "headroom.labels" $it | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [headroom-guard]
    verbs: [get, update]
---
{{ include "headroom.binding" (list $ "guard" "Role" "headroom-guard-certificate" .Release.Namespace) }}
{{- end }}
