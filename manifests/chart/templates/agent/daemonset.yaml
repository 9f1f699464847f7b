{{- if .Values.agent.enabled }}
{{- $it := list $ "agent" }}
{{- $values := .Values.agent }}
{{- $root := clean $values.kubeletRootDir }}
{{- $fromProcess := eq ($values.kubeletSettings | default "") "process" }}
{{- /* The host's directories that the relay sees besides the kubelet's own, each at the same path under /host. */}}
{{- $more := list }}
{{- if ne $root "/var/lib/kubelet" }}
  {{- $more = append $more "/var/lib/kubelet/device-plugins" }}
{{- end }}
{{- if $fromProcess }}
  {{- $more = append $more "/proc" }}
  {{- range $values.kubeletConfigDirectories }}
    {{- if not (hasPrefix (print $root "/") (print (clean .) "/")) }}
      {{- $more = append $more (clean .) | uniq }}
    {{- end }}
  {{- end }}
{{- end }}
{{- if contains "/host/kubelet" (toJson $values.extraArgs) }}
  {{- fail "agent.extraArgs names /host/kubelet, which the agent no longer sees: in place of --kubelet-config, set agent.kubeletSettings=process" }}
{{- end -}}
{{ include "headroom.priority" $it }}
apiVersion: apps/v1
kind: DaemonSet
{{ include "headroom.metadata" $it }}
spec:
  selector:
    matchLabels:
      {{- include "headroom.labels" $it | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ $values.maxUnavailable | default "10%" }}
  template:
    metadata:
      {{- include "headroom.podMetadata" $it | nindent 6 }}
    spec:
      {{- include "headroom.pod" $it | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
        {{- with $values.seLinuxOptions }}
        seLinuxOptions:
          {{- toYaml . | nindent 10 }}
        {{- end }}
      initContainers:
        # Only this sidecar sees the kubelet's directory. It gives the agent four files and two sockets of it.
        - {{ include "headroom.program" (list $ "agent" "relay" $values.relayResources) | indent 10 | trim }}
          restartPolicy: Always
          securityContext:
            # The owner of the kubelet's files.
            runAsNonRoot: false
            runAsUser: 0
            {{- include "headroom.confinement" $ | nindent 12 }}
          args:
            - relay
            - --socket=/run/headroom/relay.sock
            - --host-root=/host
            - --kubelet-root-dir=/host{{ $root }}
            - --device-plugin-dir=/host/var/lib/kubelet/device-plugins
          volumeMounts:
            - {name: relay, mountPath: /run/headroom}
            # A mount at this path keeps the pod's token out of the container.
            - {name: empty-directory, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            # Without propagation the container would keep pods' old volumes mounted.
            - {name: kubelet, mountPath: {{ print "/host" $root | quote }}, readOnly: true, mountPropagation: HostToContainer}
            # Pods' volumes and drivers' sockets are hidden even from the relay. Every kubelet makes these three folders.
            {{- range concat (list "pods" "plugins" "plugins_registry") ($values.maskedDirectories | default list) | uniq }}
            - {name: empty-directory, mountPath: {{ print "/host" $root "/" . | quote }}, readOnly: true}
            {{- end }}
            {{- range $values.maskedFiles }}
            - {name: empty-file, mountPath: {{ print "/host" $root "/" . | quote }}, readOnly: true}
            {{- end }}
            {{- range $i, $path := $more }}
            - {name: host-{{ $i }}, mountPath: {{ print "/host" $path | quote }}, readOnly: true, recursiveReadOnly: IfPossible}
            {{- end }}
      containers:
        - {{ include "headroom.container" $it | indent 10 | trim }}
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          args:
            - --node-name=$(NODE_NAME)
            - --host-root=/host
            - --relay-socket=/run/headroom/relay.sock
            {{- if $fromProcess }}
            - --kubelet-settings=process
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
          # Not /readyz: each node that cannot be read would use up maxUnavailable, and stall the upgrade of the rest.
          readinessProbe:
            httpGet: {path: /startupz, port: http}
            timeoutSeconds: 10
          volumeMounts:
            - {name: relay, mountPath: /run/headroom, readOnly: true}
            - {name: sys, mountPath: /host/sys, readOnly: true, recursiveReadOnly: IfPossible}
            {{- with $values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: relay
          emptyDir: {}
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: kubelet
          hostPath: {path: {{ $root | quote }}, type: Directory}
        {{- range $i, $path := $more }}
        - name: host-{{ $i }}
          hostPath: {path: {{ $path | quote }}, type: Directory}
        {{- end }}
        - name: empty-directory
          emptyDir: {}
        {{- if $values.maskedFiles }}
        - name: empty-file
          hostPath: {path: /dev/null, type: CharDevice}
        {{- end }}
        {{- with $values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
