# SPDX-License-Identifier: GPL-2.0-only
repair = declare_dependency(
  link_with: static_library(
    'repair',
    'edits.c', 'faults.c', 'from-file.c', 'from-ledger.c', 'from-path.c', 'from-process.c', 'from-stats.c',
    'from-table.c', 'from-vault.c', 'host.c', 'id-table.c', 'match-counts.c', 'match-times.c', 'match.c',
    'outcome.c', 'path-state.c', 'query.c', 'resolve.c', 'start.c', 'vault-view.c', 'withhold.c', 'write.c',
    dependencies: [ledger_rows, recording, vault_client],
  ),
  dependencies: [ledger_rows, recording, vault_client],
)
