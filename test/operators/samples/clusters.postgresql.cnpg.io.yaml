apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db}
spec:
  instances: 2
  storage: {size: 1Gi}
  resources: {limits: {cpu: "1", memory: 1Gi}}
