{{- if .Values.guard.enabled }}
{{- $it := list $ "guard" }}
{{- $port := .Values.guard.port | default 9443 | int -}}
{{- $kinds := toYaml (dict "kinds" .Values.kinds) -}}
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
      {{- $annotations := ternary (dict "headroom.internal/kinds" $kinds) dict (not (empty .Values.kinds)) }}
      {{- include "headroom.podMetadata" (append $it $annotations) | nindent 6 }}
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
            {{- if .Values.kinds }}
            - --kinds=/etc/headroom/kinds.yaml
            {{- end }}
            {{- if not .Values.guard.answerFit }}
            - --answer-fit=false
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
          {{- if .Values.kinds }}
          {{- /* The descriptions are an annotation of the pod, so that a change to them restarts it. */}}
          {{- $file := dict "path" "kinds.yaml" "fieldRef" (dict "fieldPath" "metadata.annotations['headroom.internal/kinds']") }}
          {{- $sources := list (dict "downwardAPI" (dict "items" (list $file))) }}
          {{- with .Values.guard.tlsSecret }}{{ $sources = append $sources (dict "secret" (dict "name" .)) }}{{ end }}
          {{- $volume = dict "name" "files" "projected" (dict "sources" $sources) }}
          {{- end }}
          {{- include "headroom.volumes" (append $it (and (or .Values.guard.tlsSecret .Values.kinds) $volume)) }}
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
