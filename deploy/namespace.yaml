# SPDX-License-Identifier: GPL-2.0-only
apiVersion: v1
kind: Namespace
metadata:
  name: buildid-statd
  labels:
    # No container is privileged, but the stricter levels forbid hostPID and host paths.
    pod-security.kubernetes.io/enforce: privileged
