apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train}
spec:
  replicatedJobs:
    - name: driver
      template:
        spec:
          template: {spec: {containers: [{name: driver, image: app, resources: {requests: {cpu: "1"}}}]}}
    - name: workers
      replicas: 2
      template:
        spec:
          parallelism: 4
          completions: 3
          template: {spec: {containers: [{name: worker, image: app, resources: {requests: {cpu: "2"}}}]}}
