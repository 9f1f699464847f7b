# Headroom as a kubeadm cluster's only scheduler. This replaces /etc/kubernetes/manifests/kube-scheduler.yaml.
apiVersion: v1
kind: Pod
metadata:
  name: headroom-scheduler
  namespace: kube-system
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
    tier: control-plane
spec:
  # It must start before any network add-on can be scheduled.
  hostNetwork: true
  priorityClassName: system-node-critical
  priority: 2000001000
  securityContext:
    # kubeadm's scheduler.conf is readable by root alone.
    runAsUser: 0
    seccompProfile:
      type: RuntimeDefault
  containers:
    - name: scheduler
      image: localhost/headroom:dev
      imagePullPolicy: IfNotPresent
      command: [/headroom-scheduler]
      args:
        - --config=/etc/kubernetes/headroom-config.yaml
        - --authentication-kubeconfig=/etc/kubernetes/scheduler.conf
        - --authorization-kubeconfig=/etc/kubernetes/scheduler.conf
        - --bind-address=127.0.0.1
        - --secure-port=10259
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      # No limit, like the scheduler that it replaces: nothing else would schedule if it were killed at one.
      resources:
        requests: {cpu: 100m}
      startupProbe:
        httpGet: {host: 127.0.0.1, path: /livez, port: 10259, scheme: HTTPS}
        periodSeconds: 5
        failureThreshold: 48
      livenessProbe:
        httpGet: {host: 127.0.0.1, path: /livez, port: 10259, scheme: HTTPS}
        timeoutSeconds: 15
        failureThreshold: 8
      readinessProbe:
        httpGet: {host: 127.0.0.1, path: /readyz, port: 10259, scheme: HTTPS}
        periodSeconds: 5
        timeoutSeconds: 15
      volumeMounts:
        - {name: kubeconfig, mountPath: /etc/kubernetes/scheduler.conf, readOnly: true}
        - {name: config, mountPath: /etc/kubernetes/headroom-config.yaml, readOnly: true}
  volumes:
    - name: kubeconfig
      hostPath: {path: /etc/kubernetes/scheduler.conf, type: File}
    - name: config
      hostPath: {path: /etc/kubernetes/headroom-config.yaml, type: File}
