{{- if (.Values.networkPolicy).enabled }}
{{- range $component, $runs := dict "scheduler" (not .Values.scheduler.staticPod) "agent" .Values.agent.enabled "guard" .Values.guard.enabled }}
{{- if $runs }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "headroom.metadata" (list $ $component) }}
spec:
  podSelector:
    matchLabels:
      {{- include "headroom.labels" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - port: {{ eq $component "agent" | ternary "http" "https" }}
      {{- /* The API server calls the guard on the same port, and no selector can name it. */}}
      {{- if and $.Values.networkPolicy.metricsFrom (ne $component "guard") }}
      from:
        {{- toYaml $.Values.networkPolicy.metricsFrom | nindent 8 }}
      {{- end }}
  egress:
    {{- $.Values.networkPolicy.egress | default (list dict) | toYaml | nindent 4 }}
{{- end }}
{{- end }}
{{- end }}
