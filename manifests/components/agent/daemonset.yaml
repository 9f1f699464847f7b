# Generated from manifests/chart/templates/agent/daemonset.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
apiVersion: apps/v1
kind: DaemonSet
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
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: headroom
        app.kubernetes.io/component: agent
    spec:
      serviceAccountName: headroom-agent
      enableServiceLinks: false
      priorityClassName: "system-node-critical"
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      # The one exception to the restricted profile: read-only host mounts, and the user who owns the kubelet's files.
      securityContext:
        runAsUser: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: "localhost/headroom:dev"
          imagePullPolicy: IfNotPresent
          command: [/headroom-agent]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          resources:
            limits:
              memory: 96Mi
            requests:
              cpu: 10m
              memory: 48Mi
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          args:
            - --node-name=$(NODE_NAME)
            - --host-root=/host
            - --kubelet-root-dir=/host/kubelet
            - --metrics-bind-address=:8080
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 10
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            # Without propagation the container would keep pods' old volumes mounted.
            - {name: kubelet, mountPath: /host/kubelet, readOnly: true, mountPropagation: HostToContainer}
            # Checkpoints are replaced by rename, so their whole directory is mounted. These cover the rest of it.
            - {name: empty-directory, mountPath: /host/kubelet/pods, readOnly: true}
            - {name: empty-directory, mountPath: /host/kubelet/plugins, readOnly: true}
            - {name: empty-directory, mountPath: /host/kubelet/plugins_registry, readOnly: true}
            - {name: empty-directory, mountPath: /host/kubelet/checkpoints, readOnly: true}
            - {name: empty-directory, mountPath: /host/kubelet/pki, readOnly: true}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: kubelet
          hostPath: {path: "/var/lib/kubelet", type: Directory}
        - name: empty-directory
          emptyDir: {}
