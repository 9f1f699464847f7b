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

{{/*
Outside kube-system the agent gets a namespace of its own, unless it needs the pull Secrets in the release's.
*/}}
{{- define "headroom.namespace" -}}
{{- $root := index . 0 }}
{{- if ne (index . 1) "agent" }}
  {{- $root.Release.Namespace }}
{{- else if $root.Values.agent.namespace }}
  {{- $root.Values.agent.namespace }}
{{- else if or (eq $root.Release.Namespace "kube-system") $root.Values.image.pullSecrets }}
  {{- $root.Release.Namespace }}
{{- else }}
  {{- $root.Release.Namespace | trunc 57 }}-agent
{{- end }}
{{- end }}

{{- define "headroom.metadata" -}}
{{ include "headroom.clusterMetadata" . }}
  namespace: {{ include "headroom.namespace" . }}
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
    namespace: {{ include "headroom.namespace" . }}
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

{{/* What a workload's priority class needs, if anything, and then a document separator. */}}
{{- define "headroom.priority" -}}
{{- $class := (index (index . 0).Values (index . 1)).priorityClassName | default "" }}
{{- if eq $class (print "headroom-" (index . 1)) -}}
# An optional part goes to the head of the queue, but evicts nothing to make room for itself.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "headroom.clusterMetadata" . }}
value: 1000000000
preemptionPolicy: Never
{{- else if and (hasPrefix "system-" $class) (ne (include "headroom.namespace" .) "kube-system") -}}
# Outside kube-system, GKE admits a critical pod only where a quota covers its class.
apiVersion: v1
kind: ResourceQuota
{{ include "headroom.metadata" . }}
spec:
  hard:
    pods: 100k
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [{{ $class | quote }}]}
{{- end }}
---
{{- end }}

{{/* May also take annotations of the chart's own. Its labels prevail, since selectors depend on them. */}}
{{- define "headroom.podMetadata" -}}
{{- $values := index (index . 0).Values (index . 1) -}}
labels:
  {{- merge (include "headroom.labels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 2 }}
{{- with merge dict (slice . 2 | first | default dict) ($values.podAnnotations | default dict) }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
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
{{- with $values.affinity }}
affinity:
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
  {{- /* OpenShift picks a user for each namespace, and refuses any other. */}}
  {{- if not (include "headroom.onOpenShift" (index . 0)) }}
  runAsUser: 65532
  runAsGroup: 65532
  {{- end }}
  seccompProfile:
    type: RuntimeDefault
{{- end }}

{{/* Also takes a container's name and resources. */}}
{{- define "headroom.program" -}}
{{- $root := index . 0 -}}
name: {{ index . 2 }}
image: {{ printf "%s:%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
command: [/headroom-{{ index . 1 }}]
resources:
  {{- index . 3 | default dict | toYaml | nindent 2 }}
{{- end }}

{{/* A pod's main container. It ends inside env, so that a caller can add to that. */}}
{{- define "headroom.container" -}}
{{- $root := index . 0 }}
{{- $values := index $root.Values (index . 1) -}}
{{ include "headroom.program" (list $root (index . 1) (index . 1) $values.resources) }}
securityContext:
  {{- include "headroom.confinement" $root | nindent 2 }}
env:
  {{- $names := list }}
  {{- range $values.extraEnv }}
    {{- $names = append $names .name }}
  {{- end }}
  {{- if not (has "GOMEMLIMIT" $names) }}
  - name: GOMEMLIMIT
    valueFrom:
      resourceFieldRef:
        resource: limits.memory
  {{- end }}
  {{- with $values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}

{{/* Ends a Deployment's container. Also takes the chart's own volume, which may be empty and goes to /etc/headroom. */}}
{{- define "headroom.volumes" -}}
{{- $values := index (index . 0).Values (index . 1) }}
{{- $mounts := $values.extraVolumeMounts | default list }}
{{- $volumes := $values.extraVolumes | default list }}
{{- with index . 2 }}
  {{- $mounts = prepend $mounts (dict "name" .name "mountPath" "/etc/headroom" "readOnly" true) }}
  {{- $volumes = prepend $volumes . }}
{{- end }}
{{- with $mounts }}
          volumeMounts:
            {{- toYaml . | nindent 12 }}
{{- end }}
{{- with $volumes }}
      volumes:
        {{- toYaml . | nindent 8 }}
{{- end }}
{{- end }}

{{- define "headroom.extraArgs" -}}
{{- range (index (index . 0).Values (index . 1)).extraArgs }}
            - {{ . | quote }}
{{- end }}
{{- end }}

{{/* The rest take the root context alone. */}}

{{- define "headroom.onOpenShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}

{{- define "headroom.confinement" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities:
  drop: [ALL]
{{- end }}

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
{{- end }}
{{- if and (.Values.scaleUp).autoscaler (not .Values.scheduler.staticPod) }}
  {{- $_ := set $config "profiles" ($config.profiles | default (list (dict "schedulerName" "headroom"))) }}
  {{- range $config.profiles }}
    {{- range .pluginConfig }}
      {{- if eq .name "ScaleUp" }}
        {{- fail "scaleUp.autoscaler cannot be combined with arguments for ScaleUp under scheduler.config: give them under scaleUp" }}
      {{- end }}
    {{- end }}
    {{- $_ := set . "pluginConfig" (append (.pluginConfig | default list) (dict "name" "ScaleUp" "args" $.Values.scaleUp)) }}
  {{- end }}
{{- end }}
{{- if $config }}
  {{- merge $config (dict "apiVersion" "kubescheduler.config.k8s.io/v1" "kind" "KubeSchedulerConfiguration") | toYaml }}
{{- end }}
{{- end }}
