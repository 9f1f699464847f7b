{{- /* A template, and not in crds/, so that upgrades and uninstalls reach it. */}}
{{- if .Values.agent.enabled }}
{{ .Files.Get "files/nodefacts.yaml" }}
{{- end }}
