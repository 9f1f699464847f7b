apiVersion: workloads.kubeblocks.io/v1
kind: InstanceSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: mysql, image: mysql, resources: {limits: {cpu: "1", memory: 1Gi}}}]}
