apiVersion: ray.io/v1
kind: RayService
metadata: {name: ray}
spec:
  rayClusterConfig:
    headGroupSpec:
      template: {spec: {containers: [{name: head, image: app, resources: {requests: {cpu: "1"}}}]}}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 3
        minReplicas: 1
        maxReplicas: 5
        template: {spec: {containers: [{name: worker, image: app, resources: {requests: {cpu: "2"}}}]}}
