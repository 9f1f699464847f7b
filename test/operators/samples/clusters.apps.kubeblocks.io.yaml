apiVersion: apps.kubeblocks.io/v1
kind: Cluster
metadata: {name: db}
spec:
  terminationPolicy: Delete
  schedulingPolicy: {nodeSelector: {kubernetes.io/os: linux}}
  componentSpecs:
    - name: mysql
      componentDef: mysql
      replicas: 2
      resources: {limits: {cpu: "1", memory: 1Gi}}
      volumeClaimTemplates:
        - name: data
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  shardings:
    - name: cache
      shards: 3
      template: {name: redis, componentDef: redis, replicas: 2, resources: {requests: {cpu: 500m}}}
