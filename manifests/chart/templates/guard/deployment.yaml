{{- if .Values.guard.enabled }}
{{- $it := list $ "guard" -}}
apiVersion: apps/v1
kind: Deployment
{{ include "headroom.metadata" $it }}
spec:
  replicas: {{ .Values.guard.replicas }}
  selector:
    matchLabels:
      {{- include "headroom.labels" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "headroom.labels" $it | nindent 8 }}
    spec:
      {{- include "headroom.replicaPod" $it | nindent 6 }}
      containers:
        - {{ include "headroom.container" $it | indent 10 | trim }}
          args:
            - --mode={{ .Values.guard.mode }}
            - --namespace={{ .Release.Namespace }}
            - --scheduler-lease=kube-system/{{ include "headroom.schedulerLease" $ }}
            {{- if .Values.guard.tlsSecret }}
            - --tls-cert-file=/etc/headroom/tls.crt
            - --tls-private-key-file=/etc/headroom/tls.key
            - --tls-ca-file=/etc/headroom/ca.crt
            {{- end }}
            {{- include "headroom.extraArgs" $it }}
          ports:
            - name: https
              containerPort: 9443
          {{- include "headroom.httpsProbes" $ | nindent 10 }}
          lifecycle:
            # Keep answering until the API server has stopped calling this replica.
            preStop:
              sleep: {seconds: 5}
          {{- with .Values.guard.tlsSecret }}
          volumeMounts:
            - {name: certificate, mountPath: /etc/headroom, readOnly: true}
      volumes:
        - name: certificate
          secret:
            secretName: {{ . | quote }}
          {{- end }}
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
