# SPDX-License-Identifier: GPL-2.0-only
recover = declare_dependency(
  link_with: static_library(
    'recover',
    'stack-holder.c',
    'database.c', 'ledger-thread.c', 'ledger.c', 'pool.c', 'questions.c', 'recovery.c', 'result-cache.c',
    'side-thread.c', 'worker-process.c',
    dependencies: [ledger_rows, sqlite, threads],
  ),
  dependencies: [ledger_rows, sqlite, threads],
)

vault = declare_dependency(
  link_with: static_library(
    'vault',
    'vault-copier.c', 'vault-disk.c', 'vault-events.c', 'vault-index.c', 'vault-query.c', 'vault-shares.c',
    'vault-store.c', 'vault-sweep.c', 'vault-thread.c', 'vault-tidy.c', 'vault-worker.c', 'vault.c',
    dependencies: [loader, recover, vault_client],
  ),
  dependencies: [loader, recover, vault_client],
)
