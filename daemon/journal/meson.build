# SPDX-License-Identifier: GPL-2.0-only
journal = declare_dependency(
  link_with: static_library(
    'journal',
    'journal.c',
    dependencies: [counters, stacks],
  ),
  dependencies: [counters, stacks],
)
