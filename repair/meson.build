# SPDX-License-Identifier: GPL-2.0-only
repair = declare_dependency(
  link_with: static_library(
    'repair',
    'faults.c', 'from-file.c', 'from-ledger.c', 'from-path.c', 'from-process.c', 'from-stats.c',
    'from-table.c', 'host.c', 'id-table.c', 'match-counts.c', 'match-times.c', 'match.c', 'progress.c', 'query.c',
    'ranges.c', 'recording.c', 'resolve.c', 'scan.c', 'spaces.c', 'start.c', 'timeline.c', 'write.c',
    'tasks.c', 'withhold.c',
    'from-vault.c',
    dependencies: [fileid, ledger_rows, perfdata, threads, vault_client],
  ),
  dependencies: [fileid, ledger_rows, perfdata, threads, vault_client],
)
