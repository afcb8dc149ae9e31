# SPDX-License-Identifier: GPL-2.0-only
vault = declare_dependency(
  link_with: static_library(
    'vault',
    'changes.c', 'copies.c', 'disk.c', 'index.c', 'inspector.c', 'methods.c', 'query.c', 'shares.c', 'store.c',
    'thread.c', 'tidy.c',
    'copier.c', 'events.c', 'feed.c', 'sweep.c', 'vault.c', 'worker.c',
    descriptions['Vault'],
    dependencies: [daemon_shared, fileid, vault_client],
  ),
  dependencies: [daemon_shared, fileid, vault_client],
)
