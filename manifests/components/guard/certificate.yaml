# Generated from manifests/chart/templates/guard/certificate.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
# Installed empty for the guard to fill, since a right to create Secrets cannot be limited to one name.
apiVersion: v1
kind: Secret
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  namespace: kube-system
type: Opaque
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: headroom-guard-certificate
  namespace: kube-system
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [headroom-guard]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: headroom-guard-certificate
  namespace: kube-system
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: headroom-guard-certificate
subjects:
  - kind: ServiceAccount
    name: headroom-guard
    namespace: kube-system
