# Generated from manifests/chart/templates/guard/webhooks.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
  labels:
    app.kubernetes.io/component: guard
    app.kubernetes.io/name: headroom
  name: headroom-guard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: headroom-guard
      namespace: 'kube-system'
  failurePolicy: Ignore
  matchConditions:
  - expression: has(object.spec.nodeName) && object.spec.nodeName != ''
    name: pinned
  - expression: '!has(object.metadata.annotations) || !(''kubernetes.io/config.mirror''
      in object.metadata.annotations)'
    name: not-a-mirror
  - expression: '!(request.?dryRun.orValue(false) && request.?options.?fieldManager.orValue('''')
      == ''headroom-preview'')'
    name: not-a-preview
  - expression: has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(o,
      has(o.controller) && o.controller)
    name: controlled
  name: hand-over.guard.headroom.internal
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: headroom.internal/guard
      operator: NotIn
      values:
      - "off"
  reinvocationPolicy: IfNeeded
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: headroom-guard
      namespace: 'kube-system'
  failurePolicy: Ignore
  matchConditions:
  - expression: object.spec.schedulerName == 'default-scheduler'
    name: default-scheduler
  - expression: '!has(object.spec.nodeName) || object.spec.nodeName == '''''
    name: not-pinned
  name: adopt.guard.headroom.internal
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: headroom.internal/guard
      operator: NotIn
      values:
      - "off"
    matchLabels:
      headroom.internal/adopt: "true"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: None
  timeoutSeconds: 3
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  annotations:
    admissions.enforcer/disabled: "true"
  labels:
    app.kubernetes.io/component: guard
    app.kubernetes.io/name: headroom
  name: headroom-guard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: headroom-guard
      namespace: 'kube-system'
  failurePolicy: Ignore
  matchConditions:
  - expression: request.operation == 'CREATE' || object.spec != oldObject.spec
    name: spec-changes
  - expression: request.resource.resource != 'replicasets' || !(has(object.metadata.ownerReferences)
      && object.metadata.ownerReferences.exists(o, has(o.controller) && o.controller))
    name: not-a-deployments-replicaset
  name: workloads.guard.headroom.internal
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: headroom.internal/guard
      operator: NotIn
      values:
      - "off"
  rules:
  - apiGroups:
    - apps
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - deployments
    - deployments/scale
    - statefulsets
    - statefulsets/scale
    - daemonsets
    - replicasets
    - replicasets/scale
  - apiGroups:
    - batch
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - jobs
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: headroom-guard
      namespace: 'kube-system'
  failurePolicy: Ignore
  matchConditions:
  - expression: has(object.spec.nodeName) && object.spec.nodeName != ''
    name: pinned
  - expression: '!has(object.metadata.annotations) || !(''kubernetes.io/config.mirror''
      in object.metadata.annotations)'
    name: not-a-mirror
  - expression: '!(request.?dryRun.orValue(false) && request.?options.?fieldManager.orValue('''')
      == ''headroom-preview'')'
    name: not-a-preview
  name: pods.guard.headroom.internal
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: headroom.internal/guard
      operator: NotIn
      values:
      - "off"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: headroom-guard
      namespace: 'kube-system'
  failurePolicy: Ignore
  matchConditions:
  - expression: request.?dryRun.orValue(false) && request.?options.?fieldManager.orValue('')
      == 'headroom-preview'
    name: preview
  name: preview.guard.headroom.internal
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: headroom.internal/guard
      operator: NotIn
      values:
      - "off"
  rules:
  - apiGroups:
    - ""
    apiVersions:
    - v1
    operations:
    - CREATE
    resources:
    - pods
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: headroom-guard
      namespace: 'kube-system'
  failurePolicy: Ignore
  matchConditions:
  - expression: request.operation == 'CREATE' || object.spec != oldObject.spec
    name: spec-changes
  matchPolicy: Exact
  name: operators.guard.headroom.internal
  namespaceSelector:
    matchExpressions:
    - key: kubernetes.io/metadata.name
      operator: NotIn
      values:
      - kube-system
    - key: headroom.internal/guard
      operator: NotIn
      values:
      - "off"
  rules:
  - apiGroups:
    - apps.kubeblocks.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - clusters
  - apiGroups:
    - argoproj.io
    apiVersions:
    - v1alpha1
    operations:
    - CREATE
    - UPDATE
    resources:
    - rollouts
  - apiGroups:
    - jobset.x-k8s.io
    apiVersions:
    - v1alpha2
    operations:
    - CREATE
    - UPDATE
    resources:
    - jobsets
  - apiGroups:
    - kubeflow.org
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - pytorchjobs
  - apiGroups:
    - kubevirt.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - virtualmachines
  - apiGroups:
    - leaderworkerset.x-k8s.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - leaderworkersets
  - apiGroups:
    - postgresql.cnpg.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - clusters
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - rayclusters
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - rayjobs
  - apiGroups:
    - ray.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - rayservices
  - apiGroups:
    - workloads.kubeblocks.io
    apiVersions:
    - v1
    operations:
    - CREATE
    - UPDATE
    resources:
    - instancesets
  sideEffects: NoneOnDryRun
  timeoutSeconds: 3
