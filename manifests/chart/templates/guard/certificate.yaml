{{- if and .Values.guard.enabled (not .Values.guard.tlsSecret) }}
{{- $it := list $ "guard" -}}
# Installed empty for the guard to fill, so that it goes when the rest does.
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
  # With patch and create, a server-side apply can bring back this one Secret. The admission policy limits its type.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [headroom-guard]
    verbs: [get, update, patch, create]
---
{{ include "headroom.binding" (list $ "guard" "Role" "headroom-guard-certificate" .Release.Namespace) }}
{{- end }}
