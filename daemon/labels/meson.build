# SPDX-License-Identifier: GPL-2.0-only
labels = declare_dependency(
  link_with: static_library(
    'labels',
    'cgroup-path.c', 'owner.c', 'pod-names.c', 'pods.c', 'surroundings.c',
    dependencies: [daemon_shared, libbsd_headers],
  ),
  dependencies: [daemon_shared, libbsd_headers],
)
