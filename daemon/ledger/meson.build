# SPDX-License-Identifier: GPL-2.0-only
ledger = declare_dependency(
  link_with: static_library(
    'ledger',
    'ledger.c', 'methods.c', 'questions.c', 'recovery.c', 'result-cache.c', 'tables.c', 'thread.c',
    descriptions['Ledger'],
    dependencies: [daemon_shared, ledger_rows],
  ),
  dependencies: [daemon_shared, ledger_rows],
)
