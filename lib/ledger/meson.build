# SPDX-License-Identifier: GPL-2.0-only
ledger_rows = declare_dependency(
  link_with: static_library(
    'ledger-rows',
    'excerpt.c', 'export.c', 'row.c',
    dependencies: [varlink],
  ),
  dependencies: [varlink],
)
