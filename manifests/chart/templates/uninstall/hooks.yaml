{{- /*
Around "helm uninstall": the first Job stops it while something depends on Headroom, and the second removes what the
programs made for themselves. Their accounts exist only while they run.
*/}}

{{- /* Takes the hook, and the weight that orders its objects. */}}
{{- define "headroom.hookMetadata" -}}
metadata:
  name: headroom-uninstall-{{ index . 0 }}
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: uninstall
  annotations:
    helm.sh/hook: {{ index . 0 }}
    helm.sh/hook-weight: {{ index . 1 | quote }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
{{- end }}

{{- define "headroom.hookRules.pre-delete" -}}
- apiGroups: [""]
  resources: [pods, namespaces, replicationcontrollers]
  verbs: [list]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [headroom-scheduler]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments, replicasets, statefulsets, daemonsets]
  verbs: [list]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get]
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [list]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [headroom-scheduler, kube-scheduler]
  verbs: [get]
{{- end }}

{{- define "headroom.hookRules.post-delete" -}}
- apiGroups: [""]
  resources: [pods, nodes]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments, daemonsets]
  verbs: [list]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [headroom-guard]
  verbs: [get, delete]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [headroom-scheduler]
  verbs: [get, delete]
# To take Headroom's annotation off it.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [kube-scheduler]
  verbs: [get, patch]
{{- with (.Values.scaleUp).autoscaler }}
# To remove what the scheduler wrote when it asked for nodes.
- apiGroups: [""]
  resources: [pods/status{{ if eq . "karpenter" }}, nodes{{ end }}]
  verbs: [patch]
{{- end }}
{{- end }}

{{- /* Takes the root context, the hook and the role's kind. */}}
{{- define "headroom.hookSubject" -}}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 2 }}
  name: headroom-uninstall-{{ index . 1 }}
subjects:
  - kind: ServiceAccount
    name: headroom-uninstall-{{ index . 1 }}
    namespace: {{ (index . 0).Release.Namespace }}
{{- end }}

{{- if .Values.uninstallHooks }}
{{- range $hook := list "pre-delete" "post-delete" }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "headroom.hookMetadata" (list $hook 0) }}
  namespace: {{ $.Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "headroom.hookMetadata" (list $hook 0) }}
rules:
  {{- include (print "headroom.hookRules." $hook) $ | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
{{ include "headroom.hookMetadata" (list $hook 1) }}
{{ include "headroom.hookSubject" (list $ $hook "ClusterRole") }}
{{- if eq $hook "post-delete" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "headroom.hookMetadata" (list $hook 0) }}
  namespace: kube-node-lease
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [list, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "headroom.hookMetadata" (list $hook 1) }}
  namespace: kube-node-lease
{{ include "headroom.hookSubject" (list $ $hook "Role") }}
{{- end }}
{{- if ($.Values.networkPolicy).enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "headroom.hookMetadata" (list $hook 1) }}
  namespace: {{ $.Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      {{- include "headroom.labels" (list $ "uninstall") | nindent 6 }}
  policyTypes: [Ingress, Egress]
  egress: {{ $.Values.networkPolicy.egress | default (list dict) | toJson }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
{{ include "headroom.hookMetadata" (list $hook 2) }}
  namespace: {{ $.Release.Namespace }}
spec:
  backoffLimit: 0
  # A Job that has failed stays this long, for its log.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: headroom
        app.kubernetes.io/component: uninstall
        # A service mesh's sidecar could keep the Job from ending.
        sidecar.istio.io/inject: "false"
    spec:
      serviceAccountName: headroom-uninstall-{{ $hook }}
      restartPolicy: Never
      enableServiceLinks: false
      {{- with $.Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      nodeSelector: {{ toJson $.Values.scheduler.nodeSelector }}
      tolerations: {{ toJson $.Values.scheduler.tolerations }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: uninstall
          image: {{ printf "%s:%s" $.Values.image.repository ($.Values.image.tag | default $.Chart.AppVersion) | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [/kubectl-headroom]
          args: [uninstall, --helm-hook={{ $hook }}, --namespace={{ $.Release.Namespace }}]
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: 10m, memory: 64Mi}
            limits: {memory: 512Mi}
{{- end }}
{{- end }}
