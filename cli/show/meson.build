# SPDX-License-Identifier: GPL-2.0-only
show = declare_dependency(
  link_with: static_library(
    'show',
    'listing.c', 'outcome.c', 'output.c', 'render-status.c', 'render.c', 'table.c',
    dependencies: [repair, smartcols],
  ),
  dependencies: [repair, smartcols],
)
