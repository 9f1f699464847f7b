# Generated from manifests/chart/templates/scheduler/deployment.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  namespace: kube-system
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/component: scheduler
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: headroom-scheduler
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: scheduler
  namespace: kube-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: headroom
      app.kubernetes.io/component: scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/component: scheduler
        app.kubernetes.io/name: headroom
      annotations:
        headroom.internal/config-checksum: 53bc67515f40a3985dd255a8248389e98ae50c1ae3396e19ec8d1eeb92cc04f0
    spec:
      serviceAccountName: headroom-scheduler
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
              app.kubernetes.io/component: scheduler
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: scheduler
          image: "localhost/headroom:dev"
          imagePullPolicy: IfNotPresent
          command: [/headroom-scheduler]
          resources:
            limits:
              memory: 4Gi
            requests:
              cpu: 100m
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
          args:
            - --secure-port=10259
            - --config=/etc/headroom/config.yaml
          ports:
            - name: https
              containerPort: 10259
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
          volumeMounts:
            - mountPath: /etc/headroom
              name: config
              readOnly: true
      volumes:
        - configMap:
            name: headroom-scheduler
          name: config
