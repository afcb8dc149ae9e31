# SPDX-License-Identifier: GPL-2.0-only
# docs/kubernetes.md explains each right.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: buildid-statd
  labels:
    app.kubernetes.io/name: buildid-statd
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: buildid-statd
  template:
    metadata:
      labels:
        app.kubernetes.io/name: buildid-statd
      annotations:
        kubectl.kubernetes.io/default-container: daemon
        prometheus.io/scrape: "true"
        prometheus.io/port: "19747"
    spec:
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
      tolerations:
        - operator: Exists
      # The worker reaches a mapped file through the process that mapped it.
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: daemon
          image: localhost/buildid-statd:0.2.0
          args:
            - --state-dir=/var/lib/buildid-statd
            # Kubernetes cannot raise RLIMIT_MEMLOCK, which is usually 8 MiB.
            - --hold-files=1024
            # The kubelet evicts pods once a disk has less than 15% free.
            - --vault-keep-free=20%
          securityContext:
            # Kubernetes gives capabilities to no other user.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, DAC_READ_SEARCH, SYS_PTRACE, CHECKPOINT_RESTORE]
            # The runtime's own profile hides every process that runs under another one.
            appArmorProfile:
              type: Unconfined
          startupProbe:
            exec:
              command: [buildidctl, metrics]
            periodSeconds: 5
            timeoutSeconds: 15
            failureThreshold: 24
          # A restart resets the counts, so this one is patient.
          livenessProbe:
            exec:
              command: [buildidctl, metrics]
            periodSeconds: 60
            timeoutSeconds: 30
            failureThreshold: 3
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              cpu: "1"
              memory: 256Mi
          volumeMounts:
            - name: socket
              mountPath: /run/buildid-statd
            - name: state
              mountPath: /var/lib/buildid-statd
            - name: pod-logs
              mountPath: /var/log/pods
              readOnly: true
        - name: metrics
          image: localhost/buildid-statd:0.2.0
          command: [buildid-statd-metrics, "--listen=:19747"]
          ports:
            - name: metrics
              containerPort: 19747
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            runAsGroup: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          readinessProbe:
            httpGet:
              path: /metrics
              port: metrics
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests:
              cpu: 1m
              memory: 8Mi
            limits:
              cpu: 200m
              memory: 32Mi
          volumeMounts:
            - name: socket
              mountPath: /run/buildid-statd
              readOnly: true
      volumes:
        # The socket is on the host so that buildidctl works there too.
        - name: socket
          hostPath:
            path: /run/buildid-statd
            type: DirectoryOrCreate
        # The ledger and the vault outlive the pod.
        - name: state
          hostPath:
            path: /var/lib/buildid-statd
            type: DirectoryOrCreate
        # Only the names of its directories are read. They give each pod's namespace and name.
        - name: pod-logs
          hostPath:
            path: /var/log/pods
            type: Directory
