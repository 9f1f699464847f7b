# Generated from manifests/chart/templates/guard/deployment.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  namespace: kube-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/component: guard
---
apiVersion: v1
kind: Service
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  namespace: kube-system
spec:
  selector:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  ports:
    - {name: https, port: 443, targetPort: https}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
  namespace: kube-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/component: guard
  template:
    metadata:
      labels:
        app.kubernetes.io/name: headroom
        app.kubernetes.io/component: guard
    spec:
      serviceAccountName: headroom-guard
      enableServiceLinks: false
      priorityClassName: "system-cluster-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - key: CriticalAddonsOnly
          operator: Exists
        - effect: NoSchedule
          key: node-role.kubernetes.io/control-plane
          operator: Exists
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: headroom
              app.kubernetes.io/component: guard
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: guard
          image: "localhost/headroom:dev"
          imagePullPolicy: IfNotPresent
          command: [/headroom-guard]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 128Mi
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
          args:
            - --mode=enforce
            - --namespace=kube-system
            - --scheduler-lease=kube-system/headroom-scheduler
          ports:
            - name: https
              containerPort: 9443
          startupProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            periodSeconds: 5
            failureThreshold: 48
          livenessProbe:
            httpGet: {path: /livez, port: https, scheme: HTTPS}
            timeoutSeconds: 15
            failureThreshold: 8
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 15
          lifecycle:
            # Keep answering until the API server has stopped calling this replica.
            preStop:
              sleep: {seconds: 5}
