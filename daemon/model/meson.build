# SPDX-License-Identifier: GPL-2.0-only
model = declare_dependency(
  link_with: static_library(
    'model',
    'stacks.c',
    'cgroup-path.c', 'cgroups.c', 'events.c', 'model.c', 'pods.c', 'sightings.c',
    dependencies: [base, libbsd_headers],
  ),
  dependencies: [base, libbsd_headers],
)
