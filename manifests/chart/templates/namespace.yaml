{{- $namespace := include "headroom.namespace" (list $ "agent") }}
{{- if and .Values.agent.enabled (not .Values.agent.namespace) (ne $namespace .Release.Namespace) -}}
# Pod Security admits host mounts only at this level, which the release's own namespace should not need.
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    {{- include "headroom.labels" (list $ "agent") | nindent 4 }}
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
{{- end }}
