{{- with include "headroom.schedulerConfig" $ -}}
apiVersion: v1
kind: ConfigMap
{{ include "headroom.metadata" (list $ "scheduler") }}
data:
  config.yaml: |
    {{- . | nindent 4 }}
{{- end }}
