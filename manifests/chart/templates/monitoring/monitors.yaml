{{- if .Values.monitoring.enabled }}
{{- $scheduler := list $ "scheduler" -}}
# The scheduler wants a token that may get /metrics, and only a ServiceMonitor can send Prometheus's own.
apiVersion: v1
kind: Service
{{ include "headroom.metadata" $scheduler }}
spec:
  clusterIP: None
  selector:
    {{- include "headroom.labels" $scheduler | nindent 4 }}
  ports:
    - {name: https, port: 10259, targetPort: https}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "headroom.monitoringMetadata" $scheduler }}
spec:
  selector:
    matchLabels:
      {{- include "headroom.labels" $scheduler | nindent 6 }}
  endpoints:
    - port: https
      scheme: https
      # Otherwise Headroom's own namespace would replace that of the pods which a series is about.
      honorLabels: true
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # Like the stock scheduler, it signs its own certificate at each start.
      tlsConfig: {insecureSkipVerify: true}
{{- range $component, $scheme := dict "agent" "http" "guard" "https" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
{{ include "headroom.monitoringMetadata" (list $ $component) }}
spec:
  {{- $namespace := include "headroom.namespace" (list $ $component) }}
  {{- if ne $namespace $.Release.Namespace }}
  namespaceSelector:
    matchNames: [{{ $namespace | quote }}]
  {{- end }}
  selector:
    matchLabels:
      {{- include "headroom.labels" (list $ $component) | nindent 6 }}
  podMetricsEndpoints:
    - port: {{ $scheme }}
      scheme: {{ $scheme }}
      {{- if eq $component "guard" }}
      # Otherwise Headroom's own namespace would replace that of the requests which a series is about.
      honorLabels: true
      {{- end }}
      {{- if eq $scheme "https" }}
      tlsConfig: {insecureSkipVerify: true}
      {{- end }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: headroom-{{ $component }}}
{{- end }}
{{- end }}
