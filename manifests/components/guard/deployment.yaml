# Generated from manifests/chart/templates/guard/deployment.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
# An optional part goes to the head of the queue, but evicts nothing to make room for itself.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: headroom-guard
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: guard
value: 1000000000
preemptionPolicy: Never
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
        app.kubernetes.io/component: guard
        app.kubernetes.io/name: headroom
    spec:
      serviceAccountName: headroom-guard
      enableServiceLinks: false
      priorityClassName: "headroom-guard"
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
          resources:
            limits:
              memory: 3Gi
            requests:
              cpu: 50m
              memory: 192Mi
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
