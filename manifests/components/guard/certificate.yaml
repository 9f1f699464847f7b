# Generated from manifests/chart/templates/guard/certificate.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
# Installed empty for the guard to fill, so that it goes when the rest does.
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
  # With patch and create, a server-side apply can bring back this one Secret. The admission policy limits its type.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [headroom-guard]
    verbs: [get, update, patch, create]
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
