# SPDX-License-Identifier: GPL-2.0-only
stacks = declare_dependency(
  link_with: static_library(
    'stacks',
    'collector.c', 'handover.c', 'holder.c', 'model.c', 'view.c',
    dependencies: [counters],
  ),
  dependencies: [counters],
)
