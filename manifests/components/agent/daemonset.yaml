# Generated from manifests/chart/templates/agent/daemonset.yaml by hack/update-rendered-manifests.sh. DO NOT EDIT.
---
# An optional part goes to the head of the queue, but evicts nothing to make room for itself.
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: headroom-agent
  labels:
    app.kubernetes.io/name: headroom
    app.kubernetes.io/component: agent
value: 1000000000
preemptionPolicy: Never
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
        app.kubernetes.io/component: agent
        app.kubernetes.io/name: headroom
    spec:
      serviceAccountName: headroom-agent
      enableServiceLinks: false
      priorityClassName: "headroom-agent"
      nodeSelector:
        kubernetes.io/os: linux
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
              - key: type
                operator: NotIn
                values:
                - virtual-kubelet
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
        seLinuxOptions:
          type: spc_t
      initContainers:
        # Only this sidecar sees the kubelet's directory. It gives the agent four files and two sockets of it.
        - name: relay
          image: "localhost/headroom:dev"
          imagePullPolicy: IfNotPresent
          command: [/headroom-agent]
          resources:
            limits:
              memory: 48Mi
            requests:
              cpu: 5m
              memory: 16Mi
          restartPolicy: Always
          securityContext:
            # The owner of the kubelet's files.
            runAsNonRoot: false
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          args:
            - relay
            - --socket=/run/headroom/relay.sock
            - --host-root=/host
            - --kubelet-root-dir=/host/var/lib/kubelet
            - --device-plugin-dir=/host/var/lib/kubelet/device-plugins
          volumeMounts:
            - {name: relay, mountPath: /run/headroom}
            # A mount at this path keeps the pod's token out of the container.
            - {name: empty-directory, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            # Without propagation the container would keep pods' old volumes mounted.
            - {name: kubelet, mountPath: "/host/var/lib/kubelet", readOnly: true, mountPropagation: HostToContainer}
            # Pods' volumes and drivers' sockets are hidden even from the relay. Every kubelet makes these three folders.
            - {name: empty-directory, mountPath: "/host/var/lib/kubelet/pods", readOnly: true}
            - {name: empty-directory, mountPath: "/host/var/lib/kubelet/plugins", readOnly: true}
            - {name: empty-directory, mountPath: "/host/var/lib/kubelet/plugins_registry", readOnly: true}
      containers:
        - name: agent
          image: "localhost/headroom:dev"
          imagePullPolicy: IfNotPresent
          command: [/headroom-agent]
          resources:
            limits:
              memory: 96Mi
            requests:
              cpu: 10m
              memory: 48Mi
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
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          args:
            - --node-name=$(NODE_NAME)
            - --host-root=/host
            - --relay-socket=/run/headroom/relay.sock
            - --metrics-bind-address=:8080
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 10
          # Not /readyz: each node that cannot be read would use up maxUnavailable, and stall the upgrade of the rest.
          readinessProbe:
            httpGet: {path: /startupz, port: http}
            timeoutSeconds: 10
          volumeMounts:
            - {name: relay, mountPath: /run/headroom, readOnly: true}
            - {name: sys, mountPath: /host/sys, readOnly: true, recursiveReadOnly: IfPossible}
      volumes:
        - name: relay
          emptyDir: {}
        - name: sys
          hostPath: {path: /sys, type: Directory}
        - name: kubelet
          hostPath: {path: "/var/lib/kubelet", type: Directory}
        - name: empty-directory
          emptyDir: {}
