# One line, schedulerName, hands a pod to Headroom.
apiVersion: v1
kind: Pod
metadata:
  name: headroom-example
spec:
  schedulerName: headroom
  securityContext:
    runAsNonRoot: true
    runAsUser: 65535
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: pause
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {cpu: 100m, memory: 32Mi}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
