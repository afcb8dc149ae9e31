# SPDX-License-Identifier: GPL-2.0-only
show = declare_dependency(
  link_with: static_library(
    'show',
    'export.c', 'listing.c', 'names.c', 'outcome.c', 'output.c', 'render-status.c', 'render.c', 'table.c',
    dependencies: [pipeline, smartcols],
  ),
  dependencies: [pipeline, smartcols],
)
