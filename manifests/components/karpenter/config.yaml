# Generated from manifests/chart/templates/scheduler/config.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  namespace: kube-system
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    profiles:
    - pluginConfig:
      - args:
          allowConsolidation: false
          autoscaler: karpenter
          maxNodes: 30
          maxNodesPerNamespace: 10
          timeout: 20m
        name: ScaleUp
      schedulerName: headroom
