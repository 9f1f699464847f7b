{{- if not .Values.scheduler.staticPod }}
{{- $it := list $ "scheduler" }}
{{- $config := include "headroom.schedulerConfig" $ -}}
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
      labels:
        {{- include "headroom.labels" $it | nindent 8 }}
      {{- if $config }}
      annotations:
        # The file is read once, so a change must replace the pods.
        headroom.internal/config-checksum: {{ sha256sum $config }}
      {{- end }}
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
          {{- if $config }}
          volumeMounts:
            - {name: config, mountPath: /etc/headroom, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: headroom-scheduler
          {{- end }}
---
{{ include "headroom.disruptionBudget" $it }}
{{- end }}
