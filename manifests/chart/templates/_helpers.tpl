{{/* Each of these takes the root context and a component: (list $ "scheduler"). */}}

{{- define "headroom.labels" -}}
app.kubernetes.io/name: headroom
app.kubernetes.io/component: {{ index . 1 }}
{{- end }}

{{/* Names are fixed: the programs' defaults refer to them, and a cluster has one install. */}}
{{- define "headroom.clusterMetadata" -}}
metadata:
  name: headroom-{{ index . 1 }}
  labels:
    {{- include "headroom.labels" . | nindent 4 }}
{{- end }}

{{- define "headroom.metadata" -}}
{{ include "headroom.clusterMetadata" . }}
  namespace: {{ (index . 0).Release.Namespace }}
{{- end }}

{{- define "headroom.monitoringMetadata" -}}
{{ include "headroom.clusterMetadata" . }}
  {{- with (index . 0).Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
  {{- end }}
  namespace: {{ (index . 0).Release.Namespace }}
{{- end }}

{{- define "headroom.serviceAccount" -}}
apiVersion: v1
kind: ServiceAccount
{{ include "headroom.metadata" . }}
{{- end }}

{{/* Also takes the role's kind and name, and for a Role its namespace. */}}
{{- define "headroom.binding" -}}
{{- $account := printf "headroom-%s" (index . 1) }}
{{- $kind := index . 2 }}
{{- $role := index . 3 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ if not (hasPrefix $account $role) }}{{ $account }}-{{ end }}{{ trimPrefix "system:" $role }}
  {{- if eq $kind "Role" }}
  namespace: {{ index . 4 }}
  {{- end }}
  labels:
    {{- include "headroom.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $role }}
subjects:
  {{- if and (eq (index . 1) "scheduler") (index . 0).Values.scheduler.staticPod }}
  - apiGroup: rbac.authorization.k8s.io
    kind: User
    name: system:kube-scheduler
  {{- else }}
  - kind: ServiceAccount
    name: {{ $account }}
    namespace: {{ (index . 0).Release.Namespace }}
  {{- end }}
{{- end }}

{{- define "headroom.disruptionBudget" -}}
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "headroom.metadata" . }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "headroom.labels" . | nindent 6 }}
{{- end }}

{{/* The part of a pod's spec that all three programs share. */}}
{{- define "headroom.pod" -}}
{{- $root := index . 0 }}
{{- $values := index $root.Values (index . 1) -}}
serviceAccountName: headroom-{{ index . 1 }}
enableServiceLinks: false
{{- with $values.priorityClassName }}
priorityClassName: {{ . | quote }}
{{- end }}
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- with $values.nodeSelector }}
nodeSelector:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- with $values.tolerations }}
tolerations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* The rest of it for a Deployment: replicas apart where possible, under the restricted profile. */}}
{{- define "headroom.replicaPod" -}}
{{ include "headroom.pod" . }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "headroom.labels" . | nindent 8 }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{/* Ends inside env, so that a caller can add to it. */}}
{{- define "headroom.container" -}}
{{- $root := index . 0 }}
{{- $values := index $root.Values (index . 1) -}}
name: {{ index . 1 }}
image: {{ printf "%s:%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
command: [/headroom-{{ index . 1 }}]
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
resources:
  {{- toYaml $values.resources | nindent 2 }}
env:
  - name: GOMEMLIMIT
    valueFrom:
      resourceFieldRef:
        resource: limits.memory
{{- end }}

{{- define "headroom.extraArgs" -}}
{{- range (index (index . 0).Values (index . 1)).extraArgs }}
            - {{ . | quote }}
{{- end }}
{{- end }}

{{/* The rest take the root context alone. */}}

{{- define "headroom.httpsProbes" -}}
startupProbe:
  httpGet: {path: /livez, port: https, scheme: HTTPS}
  periodSeconds: 5
  failureThreshold: 48
livenessProbe:
  httpGet: {path: /livez, port: https, scheme: HTTPS}
  timeoutSeconds: 15
  failureThreshold: 8
readinessProbe:
  httpGet: {path: /readyz, port: https, scheme: HTTPS}
  periodSeconds: 5
  timeoutSeconds: 15
{{- end }}

{{/* The name of the scheduler's Lease in kube-system. */}}
{{- define "headroom.schedulerLease" -}}
{{ .Values.scheduler.staticPod | ternary "kube-scheduler" "headroom-scheduler" }}
{{- end }}

{{/* The scheduler's configuration file, or nothing where its defaults will do. */}}
{{- define "headroom.schedulerConfig" -}}
{{- $config := deepCopy .Values.scheduler.config }}
{{- if ne .Values.scheduler.mode "enforce" }}
  {{- if $config.profiles }}
    {{- fail "scheduler.mode cannot be combined with scheduler.config.profiles: give each plugin its mode under pluginConfig" }}
  {{- end }}
  {{- $plugins := list }}
  {{- range list "NodeAdmission" "RejectionBackoff" "QuotaHeadroom" }}
    {{- $plugins = append $plugins (dict "name" . "args" (dict "mode" $.Values.scheduler.mode)) }}
  {{- end }}
  {{- $_ := set $config "profiles" (list (dict "schedulerName" "headroom" "pluginConfig" $plugins)) }}
{{- end }}
{{- if and $config .Values.scheduler.staticPod }}
  {{- fail "scheduler.mode and scheduler.config do not reach a static pod: edit its configuration file" }}
{{- else if $config }}
  {{- merge $config (dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration") | toYaml }}
{{- end }}
{{- end }}
