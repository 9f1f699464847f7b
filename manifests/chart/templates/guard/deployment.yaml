{{- if .Values.guard.enabled }}
{{- $it := list $ "guard" }}
{{- $port := .Values.guard.port | default 9443 | int -}}
{{ include "headroom.priority" $it }}
apiVersion: apps/v1
kind: Deployment
{{ include "headroom.metadata" $it }}
spec:
  replicas: {{ .Values.guard.replicas }}
  selector:
    matchLabels:
      {{- include "headroom.labels" $it | nindent 6 }}
  {{- if .Values.guard.hostNetwork }}
  # A node has room for one replica's port, so there may be none for a spare.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  template:
    metadata:
      {{- include "headroom.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "headroom.replicaPod" $it | nindent 6 }}
      {{- if .Values.guard.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      containers:
        - {{ include "headroom.container" $it | indent 10 | trim }}
          args:
            - --mode={{ .Values.guard.mode }}
            - --namespace={{ .Release.Namespace }}
            - --scheduler-lease=kube-system/{{ include "headroom.schedulerLease" $ }}
            {{- if ne $port 9443 }}
            - --listen-address=:{{ $port }}
            {{- end }}
            {{- if .Values.guard.tlsSecret }}
            - --tls-cert-file=/etc/headroom/tls.crt
            - --tls-private-key-file=/etc/headroom/tls.key
            - --tls-ca-file=/etc/headroom/ca.crt
            {{- end }}
            {{- include "headroom.extraArgs" $it }}
          ports:
            - name: https
              containerPort: {{ $port }}
          {{- include "headroom.httpsProbes" $ | nindent 10 }}
          lifecycle:
            # Keep answering until the API server has stopped calling this replica.
            preStop:
              sleep: {seconds: 5}
          {{- $volume := dict "name" "certificate" "secret" (dict "secretName" .Values.guard.tlsSecret) }}
          {{- include "headroom.volumes" (append $it (and .Values.guard.tlsSecret $volume)) }}
---
apiVersion: v1
kind: Service
{{ include "headroom.metadata" $it }}
spec:
  selector:
    {{- include "headroom.labels" $it | nindent 4 }}
  ports:
    - {name: https, port: 443, targetPort: https}
---
{{ include "headroom.disruptionBudget" $it }}
{{- end }}
