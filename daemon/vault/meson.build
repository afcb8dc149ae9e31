# SPDX-License-Identifier: GPL-2.0-only
vault = declare_dependency(
  link_with: static_library(
    'vault',
    'backlog.c', 'binaries.c', 'changes.c', 'copier.c', 'copies.c', 'disk.c', 'feed.c', 'index.c',
    'inspector.c', 'intake.c', 'jits.c', 'methods.c', 'query.c', 'recorders.c', 'shares.c', 'store.c',
    'store-recorders.c', 'sweep.c', 'thread.c', 'tidy.c', 'vault.c',
    descriptions['Vault'],
    dependencies: [daemon_shared, fileid, vault_client],
  ),
  dependencies: [daemon_shared, fileid, vault_client],
)
