{{- if .Values.monitoring.enabled -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: headroom-dashboard
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "headroom.labels" (list $ "monitoring") | nindent 4 }}
    # What Grafana's sidecar looks for.
    grafana_dashboard: "1"
data:
  headroom.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
