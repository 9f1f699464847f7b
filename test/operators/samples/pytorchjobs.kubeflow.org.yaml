apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata: {name: train}
spec:
  pytorchReplicaSpecs:
    Master:
      template: {spec: {containers: [{name: pytorch, image: app, resources: {requests: {cpu: "1"}}}]}}
    Worker:
      replicas: 3
      template: {spec: {containers: [{name: pytorch, image: app, resources: {requests: {cpu: "2"}}}]}}
