# Generated from manifests/chart/templates/monitoring/monitors.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
# The scheduler wants a token that may get /metrics, and only a ServiceMonitor can send Prometheus's own.
apiVersion: v1
kind: Service
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  namespace: kube-system
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  ports:
    - {name: https, port: 10259, targetPort: https}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: headroom-agent
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: agent
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/component: agent
  podMetricsEndpoints:
    - port: http
      scheme: http
      relabelings:
        - {action: replace, targetLabel: job, replacement: headroom-agent}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/component: guard
  podMetricsEndpoints:
    - port: https
      scheme: https
      # Otherwise Headroom's own namespace would replace that of the requests which a series is about.
      honorLabels: true
      tlsConfig: {insecureSkipVerify: true}
      relabelings:
        - {action: replace, targetLabel: job, replacement: headroom-guard}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/component: scheduler
  endpoints:
    - port: https
      scheme: https
      # Otherwise Headroom's own namespace would replace that of the pods which a series is about.
      honorLabels: true
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      # Like the stock scheduler, it signs its own certificate at each start.
      tlsConfig: {insecureSkipVerify: true}
