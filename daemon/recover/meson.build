# SPDX-License-Identifier: GPL-2.0-only
recover = declare_dependency(
  link_with: static_library(
    'recover',
    'database.c', 'ledger-thread.c', 'ledger.c', 'pool.c', 'questions.c', 'recovery.c', 'result-cache.c',
    'worker-process.c',
    dependencies: [ledger_rows, sqlite, threads],
  ),
  dependencies: [ledger_rows, sqlite, threads],
)
