# One server on each riscv64 node. It needs the secret sparsewire-credentials: see docs/deployment.md.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: sparsewire
  labels:
    app.kubernetes.io/name: sparsewire
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: sparsewire
  template:
    metadata:
      labels:
        app.kubernetes.io/name: sparsewire
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      nodeSelector:
        kubernetes.io/arch: riscv64
      automountServiceAccountToken: false
      # The variables that Kubernetes would add for the Service also start with SPARSEWIRE_.
      enableServiceLinks: false
      # Longer than the server's --drain-timeout.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: sparsewire:riscv64
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: metrics, containerPort: 9464}
          env:
            - {name: SPARSEWIRE_METRICS_LISTEN, value: "0.0.0.0:9464"}
            - {name: SPARSEWIRE_TLS_CERT, value: /etc/sparsewire/server.pem}
            - {name: SPARSEWIRE_TLS_KEY, value: /etc/sparsewire/server.key}
            - {name: SPARSEWIRE_TOKEN_FILE, value: /etc/sparsewire/token}
            - {name: SPARSEWIRE_STATE_DIR, value: /var/lib/sparsewire}
            - {name: SPARSEWIRE_LOG_FORMAT, value: json}
          # For a 4 GB board. The server takes its budget from the memory limit. With no CPU limit,
          # it uses every core and is never throttled.
          resources:
            requests: {cpu: "1", memory: 2560Mi}
            limits: {memory: 2560Mi}
          # Kubernetes' built-in gRPC probes do not support TLS. The startup probe allows five minutes
          # for tuning.
          startupProbe:
            exec:
              command: [/usr/bin/sparsewire-server, --check-health]
            periodSeconds: 5
            timeoutSeconds: 10
            failureThreshold: 60
          readinessProbe:
            exec:
              command: [/usr/bin/sparsewire-server, --check-health]
            periodSeconds: 10
            timeoutSeconds: 10
          livenessProbe:
            exec:
              command: [/usr/bin/sparsewire-server, --check-health]
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 4
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: credentials, mountPath: /etc/sparsewire, readOnly: true}
            - {name: state, mountPath: /var/lib/sparsewire}
      volumes:
        # Keeps the profile across container restarts. A new pod tunes again.
        - name: state
          emptyDir: {sizeLimit: 16Mi}
        - name: credentials
          secret:
            secretName: sparsewire-credentials
            defaultMode: 0440
