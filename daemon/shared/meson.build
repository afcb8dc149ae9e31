# SPDX-License-Identifier: GPL-2.0-only
daemon_shared = declare_dependency(
  link_with: static_library(
    'daemon-shared',
    'bpf-map.c', 'database.c', 'descriptor-store.c', 'journal-entry.c', 'pool.c', 'settings.c', 'worker-process.c',
    dependencies: [loader, sqlite, threads, varlink_server],
  ),
  dependencies: [loader, sqlite, threads, varlink_server],
)
