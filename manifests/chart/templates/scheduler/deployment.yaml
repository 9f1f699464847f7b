{{- if not .Values.scheduler.staticPod }}
{{- $it := list $ "scheduler" }}
{{- $config := include "headroom.schedulerConfig" $ -}}
{{ include "headroom.priority" $it }}
apiVersion: apps/v1
kind: Deployment
{{ include "headroom.metadata" $it }}
spec:
  replicas: {{ .Values.scheduler.replicas }}
  selector:
    matchLabels:
      {{- include "headroom.labels" $it | nindent 6 }}
  template:
    metadata:
      {{- /* The file is read once, so a change must replace the pods. */}}
      {{- $checksum := empty $config | ternary dict (dict "headroom.internal/config-checksum" (sha256sum $config)) }}
      {{- include "headroom.podMetadata" (append $it $checksum) | nindent 6 }}
    spec:
      {{- include "headroom.replicaPod" $it | nindent 6 }}
      containers:
        - {{ include "headroom.container" $it | indent 10 | trim }}
          args:
            - --secure-port=10259
            {{- if $config }}
            - --config=/etc/headroom/config.yaml
            {{- end }}
            {{- include "headroom.extraArgs" $it }}
          ports:
            - name: https
              containerPort: 10259
          {{- include "headroom.httpsProbes" $ | nindent 10 }}
          {{- $volume := dict "name" "config" "configMap" (dict "name" "headroom-scheduler") }}
          {{- include "headroom.volumes" (append $it (and $config $volume)) }}
---
{{ include "headroom.disruptionBudget" $it }}
{{- end }}
