{{- if .Values.agent.enabled }}
{{- $it := list $ "agent" }}
{{- $moved := ne (clean .Values.agent.kubeletRootDir) "/var/lib/kubelet" -}}
apiVersion: apps/v1
kind: DaemonSet
{{ include "headroom.metadata" $it }}
spec:
  selector:
    matchLabels:
      {{- include "headroom.labels" $it | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        {{- include "headroom.labels" $it | nindent 8 }}
    spec:
      {{- include "headroom.pod" $it | nindent 6 }}
      # The one exception to the restricted profile: read-only host mounts, and the user who owns the kubelet's files.
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - {{ include "headroom.container" $it | indent 10 | trim }}
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          args:
            - --node-name=$(NODE_NAME)
            - --host-root=/host
            - --kubelet-root-dir=/host/kubelet
            {{- if $moved }}
            - --device-plugin-dir=/host/device-plugins
            {{- end }}
            - --metrics-bind-address=:8080
            {{- include "headroom.extraArgs" $it }}
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            # Without propagation the container would keep pods' old volumes mounted.
            - {name: kubelet, mountPath: /host/kubelet, readOnly: true, mountPropagation: HostToContainer}
            {{- if $moved }}
            - {name: device-plugins, mountPath: /host/device-plugins, readOnly: true}
            {{- end }}
            # Checkpoints are replaced by rename, so their whole directory is mounted. These cover the rest of it.
            {{- range .Values.agent.maskedDirectories }}
            - {name: empty-directory, mountPath: /host/kubelet/{{ . }}, readOnly: true}
            {{- end }}
            {{- range .Values.agent.maskedFiles }}
            - {name: empty-file, mountPath: /host/kubelet/{{ . }}, readOnly: true}
            {{- end }}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: kubelet
          hostPath: {path: {{ .Values.agent.kubeletRootDir | quote }}, type: Directory}
        {{- if $moved }}
        - name: device-plugins
          hostPath: {path: /var/lib/kubelet/device-plugins, type: Directory}
        {{- end }}
        - name: empty-directory
          emptyDir: {}
        {{- if .Values.agent.maskedFiles }}
        - name: empty-file
          hostPath: {path: /dev/null, type: CharDevice}
        {{- end }}
{{- end }}
