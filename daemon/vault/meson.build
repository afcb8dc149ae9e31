# SPDX-License-Identifier: GPL-2.0-only
vault = declare_dependency(
  link_with: static_library(
    'vault',
    'copier.c', 'disk.c', 'events.c', 'feed.c', 'index.c', 'methods.c', 'query.c', 'shares.c', 'store.c',
    'sweep.c', 'thread.c', 'tidy.c', 'vault.c', 'worker.c',
    descriptions['Vault'],
    dependencies: [daemon_shared, fileid, vault_client],
  ),
  dependencies: [daemon_shared, fileid, vault_client],
)
