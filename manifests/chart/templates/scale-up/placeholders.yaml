{{- if (.Values.scaleUp).autoscaler }}
{{- $it := list $ "scale-up" -}}
# The scheduler asks for nodes with pods that never run. They have a namespace to themselves,
# since whoever may create pods in a namespace can act as its service accounts.
apiVersion: v1
kind: Namespace
{{ include "headroom.clusterMetadata" $it }}
    pod-security.kubernetes.io/enforce: restricted
---
# Without a class of their own they would get the cluster's default, which an autoscaler may ignore.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
{{ include "headroom.clusterMetadata" $it }}
value: 0
preemptionPolicy: Never
---
# The stock role already allows deleting a pod and writing its status.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-scheduler-placeholders
  namespace: headroom-scale-up
  labels:
    {{- include "headroom.labels" (list $ "scheduler") | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create]
---
{{ include "headroom.binding" (list $ "scheduler" "Role" "headroom-scheduler-placeholders" "headroom-scale-up") }}
{{- end }}
